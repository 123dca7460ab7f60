package patch

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"triagebox/internal/text"
	"triagebox/internal/worker/snapshot"
)

const devNull = "/dev/null"

// fileDiff is the part of a unified diff that is about one file. A side that is absent has no name.
type fileDiff struct {
	oldName, newName string
	hunks            []hunk
}

type hunk struct {
	// start is the old line that the header names, or -1 if it names none.
	start int
	edits []edit
}

type edit struct {
	op    byte // ' ', '-' or '+'
	text  string
	noEOL bool
}

// parseDiff reads a unified diff. It ignores the counts in hunk headers, which models seldom get
// right and which is why no diff library serves here: a hunk ends where the next header starts.
func parseDiff(diff string) ([]fileDiff, error) {
	lines := strings.Split(strings.ReplaceAll(diff, "\r\n", "\n"), "\n")
	var files []fileDiff
	var open *hunk
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		switch {
		case isFileHeader(lines[i:]):
			f, err := parseNames(line[4:], lines[i+1][4:])
			if err != nil {
				return nil, err
			}
			files, open = append(files, f), nil
			i++
		case strings.HasPrefix(line, "@@") && len(files) > 0:
			f := &files[len(files)-1]
			f.hunks = append(f.hunks, hunk{start: hunkStart(line)})
			open = &f.hunks[len(f.hunks)-1]
		case text.HasPrefix(line, "diff ", "index ", "```", "new file mode 100644", "new file mode 100755", "deleted file mode 100"):
			open = nil
		case text.HasPrefix(line, "GIT binary patch", "Binary files ", "old mode ", "new mode ", "new file mode ",
			"deleted file mode ", "rename ", "copy ", "similarity index "):
			return nil, fmt.Errorf("line %d, %.60q, is no text edit to a regular file", i+1, line)
		case open == nil && (len(files) == 0 && !strings.HasPrefix(line, "@@") || strings.TrimSpace(line) == ""):
		case open == nil || !open.take(line):
			return nil, fmt.Errorf("line %d, %.60q, is in no hunk: a file starts with --- a/PATH, +++ b/PATH and @@, and its lines with a space, - or +", i+1, line)
		}
	}
	if len(files) == 0 {
		return nil, errors.New("must be a unified diff, with the lines --- a/PATH, +++ b/PATH and @@")
	}
	return files, nil
}

func (h *hunk) take(line string) bool {
	switch {
	case line == "": // an empty line of context that lost its space
		h.edits = append(h.edits, edit{op: ' '})
	case text.HasPrefix(line, " ", "-", "+"):
		h.edits = append(h.edits, edit{op: line[0], text: line[1:]})
	case line[0] == '\\' && len(h.edits) > 0:
		h.edits[len(h.edits)-1].noEOL = true
	default:
		return false
	}
	return true
}

// isFileHeader needs all three lines, because removing "-- comment" also gives a line "--- comment".
func isFileHeader(lines []string) bool {
	return len(lines) >= 3 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ") && strings.HasPrefix(lines[2], "@@")
}

func parseNames(oldName, newName string) (fileDiff, error) {
	oldName, newName = headerName(oldName), headerName(newName)
	if text.HasPrefix(oldName, "a/", devNull) && text.HasPrefix(newName, "b/", devNull) {
		oldName, newName = strings.TrimPrefix(oldName, "a/"), strings.TrimPrefix(newName, "b/")
	}
	var f fileDiff
	var oldErr, newErr error
	if oldName != devNull {
		f.oldName, oldErr = snapshot.Path(oldName)
	}
	if newName != devNull {
		f.newName, newErr = snapshot.Path(newName)
	}
	switch {
	case oldErr != nil:
		return f, oldErr
	case newErr != nil:
		return f, newErr
	case f.name() == "":
		return f, errors.New("a header names no file")
	case f.oldName != "" && f.oldName != f.name():
		return f, fmt.Errorf("%.200q and %.200q must be the same file: renaming is no text edit", f.oldName, f.newName)
	}
	return f, nil
}

func (f fileDiff) name() string {
	if f.newName == "" {
		return f.oldName
	}
	return f.newName
}

// headerName drops the timestamp that diff adds and the quoting that git adds.
func headerName(s string) string {
	s, _, _ = strings.Cut(s, "\t")
	s = strings.TrimSpace(s)
	if unquoted, err := strconv.Unquote(s); err == nil && s[0] == '"' {
		return unquoted
	}
	return s
}

func hunkStart(header string) int {
	var start int
	if _, err := fmt.Sscanf(header, "@@ -%d", &start); err != nil || start < 0 {
		return -1
	}
	return start
}
