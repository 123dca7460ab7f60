package main

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"triagebox/internal/analysis"
)

// checkMissing lists the mentions that are called missing, and those of them that a plain search finds.
// The search shares no code with the analysis, and leans towards finding: it ignores case, and takes a
// comment, a document or a file's name for the thing itself.
func checkMissing(dir string, mentions []analysis.Mention) (missing, there []string, err error) {
	searches := map[string]*regexp.Regexp{}
	for _, m := range mentions {
		if m.Status == analysis.Missing {
			missing = append(missing, m.Text)
			searches[m.Text] = regexp.MustCompile(`(^|\W)` + strings.Join(quoteAll(sought(m)), `\s*`) + `(\W|$)`)
		}
	}
	if len(missing) == 0 {
		return nil, nil, nil
	}
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		data = bytes.ToLower(data)
		for _, m := range mentions {
			search := searches[m.Text]
			if search == nil || slices.Contains(there, m.Text) {
				continue
			}
			isFile := m.Kind == analysis.KindPath || m.Kind == analysis.KindFrame
			if search.MatchString(strings.ToLower(name)) || !isFile && bytes.Contains(data, []byte(sought(m)[0])) && search.Match(data) {
				there = append(there, m.Text)
			}
		}
		return err
	})
	return missing, there, err
}

// sought returns the words to search for: a file's name, a symbol's or a route's last part, or a whole quotation.
func sought(m analysis.Mention) []string {
	s := strings.ToLower(m.Text)
	switch m.Kind {
	case analysis.KindPath, analysis.KindFrame:
		s, _, _ = strings.Cut(path.Base(s), ":")
	case analysis.KindRoute:
		s = path.Base(s)
	case analysis.KindSymbol:
		s = s[strings.LastIndexByte(s, '.')+1:]
	}
	return strings.Split(s, " ")
}

func quoteAll(words []string) []string {
	for i, word := range words {
		words[i] = regexp.QuoteMeta(word)
	}
	return words
}
