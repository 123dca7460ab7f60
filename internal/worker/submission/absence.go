package submission

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/snapshot"
)

const (
	minAbsence = 3
	// A file is searched in pieces that overlap, so its size does not matter.
	pieceSize, pieceOverlap = 1 << 20, 16 << 10
)

// sought is an absence while the host looks for it.
type sought struct {
	advisory.Absence
	field string
	// longest is the text's longest word, which rules most files out without a copy.
	longest []byte
	problem string
}

// absences searches the source once, and keeps the absences that are true.
func (c *checker) absences(all []advisory.Absence) (kept []advisory.Absence) {
	if len(all) == 0 {
		return nil
	}
	list := make([]sought, len(all))
	for i, a := range all {
		list[i] = c.seek(fmt.Sprintf("absences[%d]", i), a)
	}
	c.search(list)
	for _, s := range list {
		if s.problem != "" {
			c.wrong.add(s.field, "%s", s.problem)
		} else {
			kept = append(kept, s.Absence)
		}
	}
	return kept
}

func (c *checker) seek(field string, a advisory.Absence) sought {
	a.Text, a.Path = text.Squeeze(a.Text), strings.TrimSuffix(a.Path, "/")
	var err error
	switch a.Path {
	case "", ".", "/src", "/work":
		a.Path = ""
	default:
		var info fs.FileInfo
		if a.Path, err = snapshot.Path(a.Path); err == nil {
			info, err = snapshot.Stat(c.src, a.Path)
		}
		if err == nil && !info.IsDir() {
			_, err = snapshot.Read(c.src, a.Path)
		}
	}
	one := sought{Absence: a, field: field}
	switch {
	case errors.Is(err, snapshot.ErrAbsent):
		one.problem = fmt.Sprintf("%v; to cite a missing file, put its path in text and leave path out", err)
	case err != nil:
		one.problem = err.Error()
	case len(a.Text) < minAbsence:
		one.problem = fmt.Sprintf("text must have at least %d characters", minAbsence)
	}
	for word := range strings.FieldsSeq(a.Text) {
		if len(word) > len(one.longest) {
			one.longest = []byte(word)
		}
	}
	return one
}

func (s *sought) covers(name string) bool {
	return s.problem == "" && (s.Path == "" || snapshot.Overlaps(s.Path, name))
}

// search notes a problem for each absence whose text is in a file, or in a file's path.
func (c *checker) search(list []sought) {
	piece := make([]byte, pieceSize)
	_ = fs.WalkDir(c.src, ".", func(name string, entry fs.DirEntry, err error) error { // each fault is noted below
		var open []*sought
		for i := range list {
			switch one := &list[i]; {
			case name != "." && !one.covers(name):
			case strings.HasSuffix("/"+name, "/"+strings.TrimPrefix(one.Text, "/")):
				one.problem = fmt.Sprintf("%.200q is in the source", name)
			default:
				open = append(open, one)
			}
		}
		switch {
		case err != nil:
		case entry.IsDir() && (len(open) == 0 || entry.Name() == ".git"):
			return fs.SkipDir
		case entry.Type().IsRegular() && len(open) > 0:
			err = c.searchFile(name, open, piece)
		}
		for _, one := range open {
			if err != nil && one.problem == "" {
				one.problem = fmt.Sprintf("%.200q can't be searched; give a path that leaves it out", name)
			}
		}
		return nil
	})
}

func (c *checker) searchFile(name string, open []*sought, piece []byte) error {
	f, err := c.src.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	for held := 0; ; held = copy(piece, piece[pieceSize-pieceOverlap:]) {
		n, err := io.ReadFull(f, piece[held:])
		data := piece[:held+n]
		if held == 0 && bytes.IndexByte(data[:min(len(data), 8000)], 0) >= 0 {
			return nil // not text
		}
		for _, one := range open {
			if one.problem == "" && bytes.Contains(data, one.longest) && holdsWords(text.Squeeze(string(data)), one.Text) {
				one.problem = fmt.Sprintf("%.200q is in the source, in %.200q", one.Text, name)
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// holdsWords finds words in s, but not as a part of a longer name.
func holdsWords(s, words string) bool {
	joined := func(at int) bool { return at > 0 && at < len(s) && inName(s[at-1]) && inName(s[at]) }
	for from := 0; ; from++ {
		i := strings.Index(s[from:], words)
		if i < 0 {
			return false
		}
		if from += i; !joined(from) && !joined(from+len(words)) {
			return true
		}
	}
}

func inName(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}
