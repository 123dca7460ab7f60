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
	shortlist = 70
	// textFloor is about half of a usual best BM25.
	textFloor = 5
)

// bm25 is one term's share of a score. relativeLength is 1 for a text of average length.
func (x *index) bm25(id termID, count, relativeLength float64) float64 {
	const saturation, lengthEffect = 2, 0.85
	return x.worth(id) * count / (count + saturation*(1-lengthEffect+lengthEffect*relativeLength))
}

func (x *index) worth(id termID) float64 { return x.terms[id].weight * x.rarity[id] }

// scoreText sets the signals that need only the first pass.
func (x *index) scoreText() {
	var all []*file
	for i := range x.files {
		f := &x.files[i]
		if !f.isText {
			continue
		}
		for _, c := range f.counts {
			f.signals[signalText] += x.bm25(c.term, float64(c.count), float64(f.length)/x.meanLength)
		}
		if f.role == roleCode {
			f.signals[signalInName] = x.scoreRoots(squash(stemOf(f.path)))
		}
		all = append(all, f)
	}
	x.scorePaths(all)
	scoreLanguages(all)
	if !x.inBrowser {
		markBrowserCode(all)
	}
	normalise(all, signalText, textFloor)
	normalise(all, signalInName, 0)
	normalise(all, signalLanguage, 0)
}

// scorePaths values the report's words in the files' names and directories. The more a report says, the less each word counts.
func (x *index) scorePaths(files []*file) {
	var whole float64
	for id := range x.terms {
		if x.seen[id].Load() {
			whole = math.Hypot(whole, x.worth(termID(id)))
		}
	}
	whole = math.Sqrt(max(whole, 1))
	modules := x.modules()
	dir, dirScore, isModule := "", 0.0, false
	for _, f := range files {
		if d, _ := path.Split(f.path); d != dir {
			dir, isModule = d, modules[squash(path.Base(strings.TrimSuffix(d, "/src/")))]
			dirScore, _ = x.scoreName(d)
		}
		score, share := x.scoreName(stemOf(f.path))
		f.signals[signalDirName], f.signals[signalFileName] = dirScore/whole, score*math.Sqrt(share)/whole
		if isModule {
			f.signals[signalModule] = 1
		}
	}
}

// modules returns the parts of the names, paths and routes in the report.
func (q *query) modules() map[string]bool {
	parts := map[string]bool{}
	for _, c := range q.clues {
		if c.kind == KindCode || c.kind == KindFrame || c.bare && !isCompound(c.text) {
			continue
		}
		for part := range strings.FieldsFuncSeq(c.text, func(r rune) bool { return notIdent(r) && r != '-' }) {
			parts[squash(part)] = !q.project.has(part)
		}
	}
	delete(parts, "")
	return parts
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

// markBrowserCode is for the flaws that only a server can have. It adds to other evidence.
func markBrowserCode(files []*file) {
	for _, f := range files {
		if f.signals != (signals{}) && runsInBrowser(f.path) {
			f.signals[signalBrowser] = 1
		}
	}
}

// scoreName values the report's words in a name, and says what share of the name they are.
func (x *index) scoreName(name string) (sum, share float64) {
	var total float64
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
	return sum, min(1, float64(len(seen))/max(total, 1))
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

// rank reads the best files again, closely, and returns the leads.
func (x *index) rank(ctx context.Context) ([]Lead, error) {
	files := x.shortlist()
	x.narrow(files)
	leads, survey := make([]Lead, len(files)), newSurvey(files)
	err := inParallel(ctx, len(files), func() func(int) {
		r := &reader{tree: x.tree}
		return func(i int) {
			if data, ok := r.read(files[i].path); ok {
				leads[i] = x.inspect(files[i], data)
				survey.read(i, data)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	normalise(files, signalText, textFloor)
	normalise(files, signalFunction, textFloor)
	normalise(files, signalPathPhrases, 2)
	for _, signal := range [...]int{signalHeadings, signalPhrases, signalSinks, signalBranches} {
		normalise(files, signal, 0)
	}
	survey.credit()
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

// narrow makes less of the words that most of the best files have: they found the subject, but don't tell its files apart.
func (x *index) narrow(files []*file) {
	holders := make([]float64, len(x.terms))
	for _, f := range files {
		for _, c := range f.counts {
			holders[c.term]++
		}
	}
	for id, n := range holders {
		x.rarity[id] = math.Sqrt(x.rarity[id] * math.Log(float64(len(files)+1)/(n+0.5)))
	}
}

func (x *index) shortlist() []*file {
	type scored struct {
		*file
		score float64
	}
	var all []scored
	for i := range x.files {
		if f := &x.files[i]; f.isText && f.signals != (signals{}) {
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
