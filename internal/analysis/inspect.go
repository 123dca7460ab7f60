package analysis

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxQuote = 200
	maxAlso  = 2
	// typicalSection is the size in bytes of an average function.
	typicalSection = 800
	// commentWeight scales a word in a comment.
	commentWeight = 0.3
)

// passage is a section with the report's terms in it.
type passage struct {
	section
	text []byte
	hits []hit
	// score ranks it within its file.
	score float64
}

// inspect sets the signals that need a file's structure, and picks its best line.
func (x *index) inspect(f *file, data []byte) Lead {
	hits, _ := x.match(data, nil)
	f.signals[signalText] = x.scoreCode(f, hits, findComments(nil, f.path, data))
	f.signals[signalPhrases] = math.Sqrt(x.scorePhrases(hits))
	inPath, _ := x.match([]byte(f.path), nil)
	f.signals[signalPathPhrases] = x.scorePhrases(inPath)
	for _, sink := range x.sinks {
		n := float64(bytes.Count(data, []byte(sink)))
		f.signals[signalSinks] += n / (n + 0.3 + float64(f.length)/2000)
	}
	if isEntry(f.path) {
		f.signals[signalEntry] = 1
	}
	// A report tends to name the flawed function before those it compares it with.
	var named []string
	for _, s := range f.sights {
		if c := &x.clues[s.clue]; c.kind == KindSymbol && s.grade == gradeDefined {
			named = append(named, c.names[0])
		}
	}
	sections := outline(data)
	x.scoreOutline(f, sections, countBranches(data))
	var passages []passage
	for i, s := range sections {
		end := len(data)
		if i+1 < len(sections) {
			end = sections[i+1].start
		}
		n := sort.Search(len(hits), func(j int) bool { return int(hits[j].offset) >= end })
		p := passage{section: s, text: data[s.start:end], hits: hits[:n]}
		hits = hits[n:]
		body := x.scoreHits(p.hits, float64(end-s.start)/typicalSection)
		heading, share := x.scoreName(s.name)
		p.score = body + heading*math.Sqrt(share)/2
		f.signals[signalFunction] = max(f.signals[signalFunction], p.score*math.Log(2+float64(countBranches(p.text))))
		if !s.function {
			p.score /= 2
		}
		if order := slices.Index(named, s.name); order >= 0 {
			p.score *= 2 + 2/float64(1+order)
		}
		passages = append(passages, p)
	}

	best, offset := x.choose(f, data, passages)
	lead := Lead{Path: f.path, Line: lineNumber(data, offset), Function: best.String(), Quote: quote(data, offset), Why: x.explain(f)}
	slices.SortStableFunc(passages, func(a, b passage) int { return cmp.Compare(b.score, a.score) })
	f.noteNames(passages)
	for _, p := range passages {
		if len(lead.Also) < maxAlso && p.function && p.start != best.start && p.score > passages[0].score/2 {
			lead.Also = append(lead.Also, p.String())
		}
	}
	return lead
}

// choose picks the line that the report points at, or else the best line of the best passage.
func (x *index) choose(f *file, data []byte, passages []passage) (passage, int) {
	if f.focus.line > 0 {
		offset := offsetOfLine(data, f.focus.line)
		at := passages[sort.Search(len(passages), func(i int) bool { return passages[i].start > offset })-1]
		// A trace from another version has the right function at another line.
		moved := slices.IndexFunc(passages, func(p passage) bool { return p.function && p.name == f.focus.function })
		if moved >= 0 && at.name != f.focus.function {
			return passages[moved], passages[moved].heading
		}
		if quote(data, offset) != "" {
			return at, offset
		}
	}
	best := slices.MaxFunc(passages, func(a, b passage) int { return cmp.Compare(a.score, b.score) })
	offset, top := best.heading, 0.0
	for hits := best.hits; len(hits) > 0; {
		start := int(hits[0].offset)
		end := len(data)
		if i := bytes.IndexByte(data[start:], '\n'); i >= 0 {
			end = start + i
		}
		n := sort.Search(len(hits), func(j int) bool { return int(hits[j].offset) >= end })
		score := x.scoreHits(hits[:n], 1)
		if isComment(bytes.TrimSpace(lineAround(data, start, maxHeading))) {
			score /= 100
		}
		if score > top {
			offset, top = start, score
		}
		hits = hits[n:]
	}
	if quote(data, offset) == "" {
		offset = max(0, bytes.IndexFunc(data, isQuotable))
	}
	return best, offset
}

func (x *index) scoreHits(hits []hit, relativeLength float64) float64 {
	ids := make([]termID, len(hits))
	for i, h := range hits {
		ids[i] = h.term
	}
	slices.Sort(ids)
	var score float64
	for len(ids) > 0 {
		n, _ := slices.BinarySearch(ids, ids[0]+1)
		score += x.bm25(ids[0], float64(n), relativeLength)
		ids = ids[n:]
	}
	return score
}

// scoreCode is BM25 in which comments count for less: they share much plain English with any report.
func (x *index) scoreCode(f *file, hits []hit, comments []int) (score float64) {
	counts := make([]float64, len(x.terms))
	for _, h := range hits {
		if sort.SearchInts(comments, int(h.offset)+1)%2 == 1 {
			counts[h.term] += commentWeight
		} else {
			counts[h.term]++
		}
	}
	for id, n := range counts {
		score += x.bm25(termID(id), n, float64(f.length)/x.meanLength)
	}
	return score
}

// scoreOutline values the names that a file defines, each by its share of them, and the file's decisions.
func (x *index) scoreOutline(f *file, sections []section, branches int) {
	var functions float64
	counts := make([]float64, len(x.terms))
	for _, s := range sections {
		if s.function {
			functions++
		}
		for word := range words(s.name) {
			if id, ok := x.words[word]; ok {
				counts[id]++
			}
		}
	}
	for id, n := range counts {
		f.signals[signalHeadings] += x.worth(termID(id)) * n / (n + 1 + functions/10)
	}
	f.signals[signalBranches] = math.Log1p(float64(branches) / 4)
	f.signals[signalDense] = float64(branches+1) / (float64(branches+1) + 2*(functions+2))
}

// scorePhrases values each pair of words that stand together in both the report and the file.
func (x *index) scorePhrases(hits []hit) float64 {
	var score float64
	counts := map[[2]termID]float64{}
	previous := hit{position: math.MinInt16}
	for _, h := range hits {
		if x.terms[h.term].exact {
			continue
		}
		pair := [2]termID{min(previous.term, h.term), max(previous.term, h.term)}
		if h.position-previous.position <= 2 && x.pairs[pair] {
			counts[pair]++
			score += (x.worth(pair[0]) + x.worth(pair[1])) / (counts[pair] * (counts[pair] + 1))
		}
		previous = h
	}
	return score
}

// explain gives the reasons for a file's rank.
func (x *index) explain(f *file) []string {
	why := f.why
	if f.signals[signalPackage] > 0 {
		why = append(why, "is in a directory that the report names")
	}
	counts := slices.DeleteFunc(slices.Clone(f.counts), func(c termCount) bool { return x.terms[c.term].exact || x.terms[c.term].implied })
	slices.SortStableFunc(counts, func(a, b termCount) int {
		return cmp.Compare(x.bm25(b.term, float64(b.count), 1), x.bm25(a.term, float64(a.count), 1))
	})
	var shared []string
	for _, c := range counts[:min(len(counts), 5)] {
		shared = append(shared, x.terms[c.term].text)
	}
	if len(shared) > 0 {
		why = append(why, "shares the report's words: "+strings.Join(shared, ", "))
	}
	if len(why) == 0 {
		why = append(why, "resembles the report only loosely")
	}
	if label := roles[f.role].label; label != "" {
		why = append(why, "ranked lower as "+label)
	}
	return why
}

func offsetOfLine(data []byte, number int) int {
	offset := 0
	for ; number > 1; number-- {
		offset += bytes.IndexByte(data[offset:], '\n') + 1
	}
	return offset
}

// quote returns the start of the line at offset, exactly as the file has it, up
// to the first byte that can't be shown.
func quote(data []byte, offset int) string {
	line := bytes.TrimLeftFunc(lineAround(data, offset, len(data)), func(r rune) bool { return !isQuotable(r) })
	line = line[:min(len(line), maxQuote)]
	if end := bytes.IndexFunc(line, func(r rune) bool { return !isQuotable(r) && r != ' ' && r != '\t' }); end >= 0 {
		line = line[:end]
	}
	return string(bytes.TrimSpace(line))
}

func isQuotable(r rune) bool { return r != ' ' && r != utf8.RuneError && unicode.IsPrint(r) }
