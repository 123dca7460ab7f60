package main

import (
	"cmp"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"
)

// rankBM25 is the baseline: textbook BM25, with identifiers split at changes of
// case. It sees only files of the fix's language that are neither tests nor vendored, which helps it.
func rankBM25(dir, report, language string) ([]string, error) {
	const k1, b = 1.2, 0.75
	type document struct {
		name   string
		length float64
		counts map[string]float64
		score  float64
	}
	query := map[string]float64{}
	eachToken(report, func(token string) { query[token]++ })

	var documents []*document
	var total float64
	holders := map[string]float64{}
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains(extensions[language], path.Ext(name)) || isTest(name) || inDirectory(name, "vendor", "node_modules") {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		d := &document{name: name, counts: map[string]float64{}}
		eachToken(string(data), func(token string) {
			if d.length++; query[token] > 0 {
				d.counts[token]++
			}
		})
		for token := range d.counts {
			holders[token]++
		}
		documents, total = append(documents, d), total+d.length
		return err
	})
	if err != nil {
		return nil, err
	}

	n := float64(len(documents))
	for _, d := range documents {
		for _, token := range slices.Sorted(maps.Keys(d.counts)) {
			rarity := math.Log(1 + (n-holders[token]+0.5)/(holders[token]+0.5))
			d.score += query[token] * rarity * d.counts[token] * (k1 + 1) / (d.counts[token] + k1*(1-b+b*d.length*n/total))
		}
	}
	slices.SortStableFunc(documents, func(x, y *document) int { return cmp.Compare(y.score, x.score) })
	var ranked []string
	for _, d := range documents {
		ranked = append(ranked, d.name)
	}
	return ranked, nil
}

func eachToken(s string, visit func(string)) {
	for run := range strings.FieldsFuncSeq(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		start, afterLower := 0, false
		for i, r := range run {
			if afterLower && unicode.IsUpper(r) {
				visit(strings.ToLower(run[start:i]))
				start = i
			}
			afterLower = unicode.IsLower(r)
		}
		visit(strings.ToLower(run[start:]))
	}
}
