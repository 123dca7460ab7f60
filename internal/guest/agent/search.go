package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"triagebox/internal/analysis"
)

const (
	maxMatches = 150
	// fileShare is how many of them a file keeps, however many other files match.
	fileShare = 15
)

type searchArguments struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Glob    string `json:"glob"`
	Start   int    `json:"start_line"`
}

// fileMatches holds a file's first matches, and the count of them all.
type fileMatches struct {
	name    string
	numbers []int
	lines   []string
	total   int
}

func (c config) search(ctx context.Context, a searchArguments) (string, error) {
	if a.Pattern == "" {
		return "", errors.New("give a pattern")
	}
	pattern, err := regexp.Compile(a.Pattern)
	if err != nil {
		return "", fmt.Errorf("%w; put \\ before a bracket or a dot that stands for itself", err)
	}
	literal, _ := pattern.LiteralPrefix()
	var files []fileMatches
	spare, stopped := maxMatches, ""
	err = c.walk(ctx, c.resolve(a.Path), a.Glob, func(path, name string) error {
		data, _ := readText(path) // what is no text has no lines
		if !bytes.Contains(data, []byte(literal)) {
			return nil
		}
		if f := match(pattern, name, data, a.Start); f.total > 0 {
			if spare <= 0 {
				stopped = "[stopped here; narrow the pattern, the path or the glob]"
				return filepath.SkipAll
			}
			files, spare = append(files, f), spare-min(f.total, fileShare)
		}
		return nil
	})
	var out strings.Builder
	for _, f := range files {
		extra := min(max(len(f.lines)-fileShare, 0), max(spare, 0))
		shown := min(len(f.lines), fileShare) + extra
		spare -= extra
		for i, line := range f.lines[:shown] {
			fmt.Fprintf(&out, "%s:%d: %s\n", f.name, f.numbers[i], line)
		}
		if shown < f.total {
			fmt.Fprintf(&out, "[%s has %d more: search that path with start_line %d]\n", f.name, f.total-shown, f.numbers[shown-1]+1)
		}
	}
	return cmp.Or(out.String()+stopped, "No matches."), err
}

func match(pattern *regexp.Regexp, name string, data []byte, start int) fileMatches {
	f := fileMatches{name: name}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; number < start || !pattern.Match(bytes.TrimRight(line, "\r\n")) {
			continue
		}
		if f.total++; f.total <= maxMatches {
			f.numbers, f.lines = append(f.numbers, number), append(f.lines, clipLine(bytes.TrimSpace(line)))
		}
	}
	return f
}

type symbolArguments struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Glob string `json:"glob"`
}

func (c config) findSymbol(ctx context.Context, a symbolArguments) (string, error) {
	name, _, _ := strings.Cut(a.Name, "(")
	name = strings.TrimSpace(name[strings.LastIndexAny(name, `.:#>\`)+1:]) // Store.Read, Store::Read and Store#read
	if name == "" {
		return "", errors.New("give the name of a function or a type")
	}
	var definitions, uses []string
	err := c.walk(ctx, c.resolve(a.Path), a.Glob, func(path, file string) error {
		data, _ := readText(path) // what is no text has no symbols
		for _, use := range analysis.Uses(data, name) {
			where := fmt.Sprintf("%s:%d", file, use.Line)
			if use.Within != "" {
				where += " in " + use.Within
			}
			list := &uses
			if use.Defines {
				list = &definitions
			}
			if len(*list) <= maxMatches {
				*list = append(*list, where+": "+clipLine(use.Text))
			}
		}
		return nil
	})
	show := func(list []string) string {
		if len(list) > maxMatches {
			list[maxMatches] = "[there are more; narrow the path or the glob]"
		}
		return cmp.Or(strings.Join(list, "\n"), "none found")
	}
	return "Definitions:\n" + show(definitions) + "\n\nCalls and other uses:\n" + show(uses), err
}
