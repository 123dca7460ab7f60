package analysis

import (
	"math"
	"path"
	"slices"
	"strings"
)

// guardWords are those of code that stands between an attacker and the rest.
const guardWords = "escape sanitize valid invalid verify decode encode login auth permission password token csrf admin secret"

// sharpness is the power of a score that is in proportion to how often such a file is the flawed one.
const sharpness = 3.5

// survey reads the best files for what doesn't depend on the report's words: which of them name each other, and which
// guard something. Its terms are the guard words, and then the files' names.
type survey struct {
	*matcher
	files []*file
	// terms holds each file's own name, and named the names that it has in its text.
	terms  []termID
	named  [][]termID
	guards int
}

func newSurvey(files []*file) *survey {
	s := &survey{matcher: newMatcher(), files: files, named: make([][]termID, len(files))}
	for word := range strings.FieldsSeq(guardWords) {
		for _, spelling := range spellings(stem(word)) {
			s.addSpelling(spelling, termID(s.guards))
		}
		s.guards++
	}
	for i, f := range files {
		name := stemOf(f.path)
		if among(name, "index __init__ mod lib main") {
			name = path.Base(path.Dir(f.path))
		}
		if _, ok := s.names[name]; !ok {
			s.names[name] = termID(s.guards + i)
			s.addKey(name)
		}
		s.terms = append(s.terms, s.names[name])
	}
	return s
}

// read may be called for several files at once.
func (s *survey) read(i int, data []byte) {
	hits, length := s.match(data, nil)
	counts := make([]float64, s.guards+len(s.files))
	for _, h := range hits {
		if counts[h.term]++; int(h.term) >= s.guards && counts[h.term] == 1 {
			s.named[i] = append(s.named[i], h.term)
		}
	}
	for _, n := range counts[:s.guards] {
		s.files[i].signals[signalGuards] += n / (n + 0.4 + float64(length)/750) / float64(s.guards)
	}
}

// credit passes some of each file's likelihood to the files that it names, since a symptom shows in the caller of the flaw.
func (s *survey) credit() {
	var total float64
	likelihood := make([]float64, len(s.files))
	for i, f := range s.files {
		likelihood[i] = math.Pow(f.score(), sharpness)
		total += likelihood[i]
	}
	for i, f := range s.files {
		var sum, callers float64
		for j, named := range s.named {
			if j != i && slices.Contains(named, s.terms[i]) {
				sum, callers = sum+likelihood[j]/total, callers+1
			}
		}
		f.signals[signalReferred] = sum / math.Sqrt(1+callers)
		s.creditCalls(f, likelihood[i]/total)
	}
	for _, f := range s.files {
		f.signals[signalCalled] = math.Sqrt(min(f.signals[signalCalled], 2))
	}
}

// creditCalls does the same for the files that define what a file's best functions use.
func (s *survey) creditCalls(caller *file, likelihood float64) {
	for _, name := range caller.calls {
		definers := slices.DeleteFunc(slices.Clone(s.files), func(f *file) bool { return !f.defines[name] })
		for _, f := range definers {
			f.signals[signalCalled] += likelihood / float64(len(definers))
		}
	}
}

// noteNames takes a file's passages, best first.
func (f *file) noteNames(passages []passage) {
	const callers, maxCaller = 2, 8 << 10
	passages = slices.DeleteFunc(slices.Clone(passages), func(p passage) bool { return p.name == "" })
	f.defines = map[string]bool{}
	for _, p := range passages {
		f.defines[p.name] = true
	}
	for _, p := range passages[:min(len(passages), callers)] {
		names := strings.FieldsFunc(string(p.text[:min(len(p.text), maxCaller)]), notIdent)
		f.calls = append(f.calls, slices.DeleteFunc(names, func(name string) bool { return len(name) < 4 || f.defines[name] })...)
	}
	slices.Sort(f.calls)
	f.calls = slices.Compact(f.calls)
}
