package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// Small models can't write a diff, or a file twice in the same way. So the model names files in /work, and
// this file turns the names into what the gate takes. The host itself reads nothing that a sandbox wrote.

// object is a JSON object of which we know only a few members. The gate judges the others.
type object = map[string]any

// rewrite calls edit on each object of a document, since every finding has a fix and a reproducer.
func rewrite(document json.RawMessage, edit func(object) error) (json.RawMessage, error) {
	var root any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	for queue := []any{root}; len(queue) > 0; queue = queue[1:] {
		switch v := queue[0].(type) {
		case []any:
			queue = append(queue, v...)
		case object:
			if err := edit(v); err != nil {
				return nil, err
			}
			queue = slices.AppendSeq(queue, maps.Values(v))
		}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // a model reads it
	err := encoder.Encode(root)
	return bytes.TrimSpace(out.Bytes()), err
}

// withWorkspaceFields is a submission's schema as the model sees it. Two tools have that schema, so only
// one is described.
func withWorkspaceFields(schema json.RawMessage, described bool) (json.RawMessage, error) {
	paths := func(description string) object {
		return object{"type": "array", "items": object{"type": "string"}, "description": description}
	}
	return rewrite(schema, func(o object) error {
		if _, isText := o["description"].(string); isText && !described {
			delete(o, "description")
		}
		properties, _ := o["properties"].(object)
		delete(properties, "disagreement") // these two are for the agent to set
		delete(properties, "unfinished")
		if fix, ok := properties["fix"].(object); ok {
			properties["fix_files"] = paths("The files in /work that your fix changed, added or deleted. The diff is made for you.")
			fix["description"] = "A unified diff, only if fix_files won't do."
		}
		if properties["sign"] != nil && properties["files"] != nil {
			properties["files"] = paths("The new files in /work that the command needs. They are read for you.")
		}
		return nil
	})
}

// fromWorkspace puts diffs and contents in the place of a submission's file names.
func (c config) fromWorkspace(submission json.RawMessage) (json.RawMessage, error) {
	return rewrite(submission, func(o object) error {
		if err := c.fillFix(o); err != nil {
			return fmt.Errorf("fix_files: %w", err)
		}
		reproducer, _ := o["reproducer"].(object)
		files, _ := reproducer["files"].([]any)
		for i, file := range files {
			written, _ := file.(string)
			if f, ok := file.(object); ok && f["content"] == nil {
				written, _ = f["path"].(string)
			}
			if written == "" {
				continue
			}
			name, content, err := c.workFile(written)
			if err == nil && !utf8.Valid(content) {
				err = errors.New("it is not UTF-8 text: have the command make it")
			}
			if err != nil {
				return fmt.Errorf("reproducer.files: %q: %w", written, err)
			}
			files[i] = object{"path": name, "content": string(content)}
		}
		return nil
	})
}

func (c config) fillFix(o object) error {
	listed := o["fix_files"]
	delete(o, "fix_files")
	names, ok := listed.([]any)
	if !ok && listed != nil {
		names = []any{listed}
	}
	if len(names) == 0 {
		return nil
	}
	if given, _ := o["fix"].(string); strings.TrimSpace(given) != "" {
		return errors.New("send either this or fix, and not both")
	}
	var diffs []string
	for _, name := range names {
		written, ok := name.(string)
		if !ok {
			return errors.New("must be a list of paths")
		}
		d, err := c.diff(written)
		if err != nil {
			return fmt.Errorf("%q: %w", written, err)
		}
		if !slices.Contains(diffs, d) {
			diffs = append(diffs, d)
		}
	}
	o["fix"] = strings.Join(diffs, "")
	return nil
}

// diff compares a file in /work with the pristine one.
func (c config) diff(written string) (string, error) {
	name, after, errAfter := c.workFile(written)
	if errAfter != nil && !errors.Is(errAfter, fs.ErrNotExist) {
		return "", errAfter
	}
	before, errBefore := readText(filepath.Join(c.source, name))
	oldName, newName := "a/"+name, "b/"+name
	switch {
	case errBefore != nil && (errAfter != nil || !errors.Is(errBefore, fs.ErrNotExist)):
		return "", cmp.Or(errAfter, errBefore)
	case bytes.Equal(before, after):
		return "", errors.New("it is the same in /work as in /src: make the change with edit_file, or leave the file out")
	case errBefore != nil:
		oldName = "/dev/null"
	case errAfter != nil:
		newName = "/dev/null"
	}
	_, body, _ := strings.Cut(string(diff.Diff(oldName, before, newName, after)), "\n")
	return body, nil
}

func (c config) workFile(written string) (name string, content []byte, err error) {
	if name, err = c.workName(written); err == nil {
		content, err = readText(filepath.Join(c.work, name))
	}
	return name, content, err
}
