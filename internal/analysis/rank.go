package analysis

import (
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strings"
)

const (
	maxLeads = 10
	// shortlist is how many files are read a second time.
	shortlist = 60
)

// The signals that rank a file. Each lies between 0 and about 1.
const (
	signalText     = iota // BM25 of the whole file
	signalFileName        // the report's words in the file's name
	signalInName          // or run together there, as in emailutils
	signalDirName         // and in its directories' names
	signalPackage         // it is in a directory that the report names
	signalNamed           // the report gives its path, or has it in a stack trace
	signalFault           // it has the first of the project's frames in a trace
	signalQuoted          // it holds quoted code or a route
	signalDefines         // it defines a symbol that the report names
	signalUses            // it uses one that the project doesn't define
	signalFunction        // BM25 of its best function
	signalHeadings        // the report's words in the names that it defines
	signalPhrases         // words that are neighbours in the report are neighbours here
	signalBranches        // it makes decisions, where others only declare
	signalLanguage        // it is in the project's main language
	signalCount
)

type signals [signalCount]float64

// weights were set on the tuning cases of docs/evaluation.md. Those are prose, so the
// weights of paths, frames and quotations are a judgement.
var weights = signals{
	signalText:     1,
	signalFileName: 0.17,
	signalInName:   0.14,
	signalDirName:  0.3,
	signalPackage:  0.65,
	signalNamed:    2,
	signalFault:    2,
	signalQuoted:   1,
	signalDefines:  0.45,
	signalUses:     0.28,
	signalFunction: 0.25,
	signalHeadings: 0.05,
	signalPhrases:  0.24,
	signalBranches: 0.5,
	signalLanguage: 0.28,
}

func (f *file) score() float64 {
	var sum float64
	for i, s := range f.signals {
		if s > 1 {
			s = 1 + math.Log(s)/2 // many clues count for more than one, but not in proportion
		}
		sum += s * weights[i]
	}
	return sum * roles[f.role].weight
}

// compareFiles puts the better file first.
func compareFiles(a, b *file) int {
	return cmp.Or(cmp.Compare(b.score(), a.score()), strings.Compare(a.path, b.path))
}

// bm25 is one term's share of a score. relativeLength is 1 for a text of average length.
func (x *index) bm25(id termID, count int, relativeLength float64) float64 {
	const saturation, lengthEffect = 1.6, 0.55
	n := float64(count)
	return x.worth(id) * n / (n + saturation*(1-lengthEffect+lengthEffect*relativeLength))
}

func (x *index) worth(id termID) float64 { return x.terms[id].weight * x.rarity[id] }

// scoreText sets the signals that need only the first pass.
func (x *index) scoreText() {
	var all []*file
	dir, dirScore := "", 0.0
	for i := range x.files {
		f := &x.files[i]
		if !f.isText {
			continue
		}
		for _, c := range f.counts {
			f.signals[signalText] += x.bm25(c.term, int(c.count), float64(f.length)/x.meanLength)
		}
		if d, _ := path.Split(f.path); d != dir {
			dir, dirScore = d, x.scoreName(d)
		}
		f.signals[signalDirName] = dirScore
		f.signals[signalFileName] = x.scoreName(stemOf(f.path))
		if f.role == roleCode {
			f.signals[signalInName] = x.scoreRoots(squash(stemOf(f.path)))
		}
		all = append(all, f)
	}
	scoreLanguages(all)
	normalise(all, signalText, signalFileName, signalInName, signalDirName, signalLanguage)
}

// scoreLanguages favours the project's main language over its scripts and bundled libraries.
func scoreLanguages(files []*file) {
	lines := map[string]float64{}
	for _, f := range files {
		if f.role == roleCode {
			lines[path.Ext(f.path)] += float64(f.lines)
		}
	}
	for _, f := range files {
		// It only adds to other evidence: it is none by itself.
		if f.signals != (signals{}) {
			f.signals[signalLanguage] = math.Sqrt(lines[path.Ext(f.path)])
		}
	}
}

// scoreName values the report's words in a name, and more so if it has no others.
func (x *index) scoreName(name string) float64 {
	var sum, total float64
	var seen []termID
	for word := range words(name) {
		total++
		if id, ok := x.words[word]; ok && !slices.Contains(seen, id) {
			seen = append(seen, id)
			sum += x.terms[id].weight * (1 + x.rarity[id])
		}
	}
	// Words have no digits, but names such as s3 and http2 do.
	for ident := range strings.FieldsFuncSeq(name, notIdent) {
		if id, ok := x.names[ident]; ok && strings.ContainsAny(ident, "0123456789") && !slices.Contains(seen, id) {
			seen = append(seen, id)
			sum += x.terms[id].weight * (1 + x.rarity[id])
		}
	}
	return sum * math.Sqrt(min(1, float64(len(seen))/max(total, 1)))
}

// scoreRoots values the report's words within a name that has no marks between its words.
func (x *index) scoreRoots(name string) (sum float64) {
	for _, t := range x.terms {
		if !t.implied && len(t.root) > 2 && (strings.HasPrefix(name, t.root) || len(t.root) > 3 && strings.Contains(name, t.root)) {
			sum += t.weight * float64(len(t.root)) / float64(len(name))
		}
	}
	return sum
}

// normalise scales signals so that the best file has 1, after allowing for its role.
func normalise(files []*file, which ...int) {
	for _, signal := range which {
		var best float64
		for _, f := range files {
			best = max(best, f.signals[signal]*roles[f.role].weight)
		}
		for _, f := range files {
			if best > 0 {
				f.signals[signal] = min(1, f.signals[signal]/best)
			}
		}
	}
}

// rank reads the best files again, closely, and returns the leads.
func (x *index) rank(ctx context.Context) ([]Lead, error) {
	files := x.shortlist()
	leads := make([]Lead, len(files))
	err := inParallel(ctx, len(files), func() func(int) {
		r := &reader{tree: x.tree}
		return func(i int) {
			if data, ok := r.read(files[i].path); ok {
				leads[i] = x.inspect(files[i], data)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	normalise(files, signalFunction, signalHeadings, signalPhrases, signalBranches)
	for i, f := range files {
		leads[i].Score = f.score()
	}
	leads = slices.DeleteFunc(leads, func(l Lead) bool { return l.Quote == "" })
	slices.SortFunc(leads, func(a, b Lead) int { return cmp.Or(cmp.Compare(b.Score, a.Score), strings.Compare(a.Path, b.Path)) })
	leads = leads[:min(len(leads), maxLeads)]
	for i := range slices.Backward(leads) {
		leads[i].Score = math.Round(leads[i].Score/leads[0].Score*1000) / 1000
	}
	return leads, nil
}

func (x *index) shortlist() []*file {
	type scored struct {
		*file
		score float64
	}
	var all []scored
	for i := range x.files {
		if f := &x.files[i]; f.isText && f.score() > 0 {
			all = append(all, scored{f, f.score()})
		}
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.path, b.path)) })
	var files []*file
	for _, s := range all[:min(len(all), shortlist)] {
		files = append(files, s.file)
	}
	return files
}
