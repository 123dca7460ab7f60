package analysis

import (
	"cmp"
	"math"
	"strings"
)

// The signals that rank a file. Each lies between 0 and about 1.
const (
	signalText        = iota // BM25 of the whole file
	signalFileName           // the report's words in the file's name
	signalInName             // or run together there, as in emailutils
	signalDirName            // and in its directories' names
	signalPackage            // it is in a directory that the report gives the path of
	signalModule             // its directory's name is part of a name in the report, as in shop.cart.Line
	signalNamed              // the report gives its path, or has it in a stack trace
	signalFault              // it has the first of the project's frames in a trace
	signalQuoted             // it holds quoted code or a route
	signalDefines            // it defines a symbol that the report names
	signalUses               // it uses one that the project doesn't define
	signalFunction           // BM25 of its best function, and more if that makes decisions
	signalHeadings           // the report's words in the names that it defines
	signalPhrases            // words that are neighbours in the report are neighbours here
	signalPathPhrases        // or in its path
	signalSinks              // it has calls where this class of flaw tends to take effect
	signalReferred           // the best files name it, and few others do
	signalCalled             // their best functions use what it defines

	// These say where flaws tend to be, whatever the report.
	signalBranches // it makes decisions, where others only declare
	signalDense    // many for each function
	signalGuards   // it validates, escapes or authenticates
	signalEntry    // its path says that it takes requests
	signalLanguage // it is in the project's main language
	signalBrowser  // it runs in a browser, and the flaw is a server's
	signalCount
)

type signals [signalCount]float64

// weights were fitted to the tuning cases of docs/evaluation.md. Those are prose, so the
// weights of frames and quotations are a judgement.
var weights = signals{
	signalText:        1.4,
	signalFileName:    0.19,
	signalInName:      0.14,
	signalDirName:     0.29,
	signalPackage:     0.45,
	signalModule:      0.43,
	signalNamed:       1.2,
	signalFault:       2,
	signalQuoted:      0.8,
	signalDefines:     0.42,
	signalUses:        0.37,
	signalFunction:    0.57,
	signalHeadings:    0.17,
	signalPhrases:     0.28,
	signalPathPhrases: 0.5,
	signalSinks:       0.33,
	signalReferred:    0.6,
	signalCalled:      0.3,
	signalBranches:    0.38,
	signalDense:       0.38,
	signalGuards:      0.92,
	signalEntry:       0.2,
	signalLanguage:    0.41,
	signalBrowser:     -0.55,
}

// score is positive. Each signal multiplies it, and so does the file's role.
func (f *file) score() float64 {
	var sum float64
	for i, s := range f.signals {
		if s > 1 {
			s = 1 + math.Log(s)/2 // many clues count for more than one, but not in proportion
		}
		sum += s * weights[i]
	}
	return math.Exp(sum) * roles[f.role].weight
}

// compareFiles puts the better file first.
func compareFiles(a, b *file) int {
	return cmp.Or(cmp.Compare(b.score(), a.score()), strings.Compare(a.path, b.path))
}

// normalise scales a signal so that the best file has 1, after allowing for its role. With a floor
// the best has less: half, if its value is the floor. So the best of several poor matches counts for little.
func normalise(files []*file, signal int, floor float64) {
	var best float64
	for _, f := range files {
		best = max(best, f.signals[signal]*roles[f.role].weight)
	}
	for _, f := range files {
		if best > 0 {
			f.signals[signal] = min(best, f.signals[signal]) / (best + floor)
		}
	}
}
