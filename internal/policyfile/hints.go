package policyfile

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"triagebox/internal/policy"
)

// nearest prefers a slip of the fingers in the same table, then the same name in another table.
func nearest(key string, known []string) string {
	split := func(k string) (string, string) {
		i := strings.LastIndexByte(k, '.') + 1
		return k[:i], strings.ToLower(k[i:])
	}
	table, name := split(key)
	cost := func(candidate string) int {
		otherTable, otherName := split(candidate)
		n := 2 * distance(name, otherName)
		if strings.HasPrefix(otherName, name+"_") {
			n = 2
		}
		if otherTable != table {
			n += 3
		}
		return n
	}
	return slices.MinFunc(known, func(a, b string) int { return cost(a) - cost(b) })
}

// distance counts the edits between two names.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// decodeProblem words a decoder's error for someone who has never seen our Go types.
func (c *checker) decodeProblem(doc string, err error) problem {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	decode, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return problem{0, message}
	}
	line, _ := decode.Position()
	if rows := strings.Split(doc, "\n"); line <= len(rows) && strings.ContainsAny(rows[line-1], "“”‘’\u00a0") {
		return problem{line, message + `: the line has curly quotes or a no-break space; retype it with " and plain spaces`}
	}
	key := ""
	for k, at := range c.lines {
		if at == line && len(k) > len(key) {
			key = k
		}
	}
	if t := keyTypes()[withoutIndexes(key)]; t != nil && strings.Contains(message, "cannot ") {
		return problem{line, key + " must be " + describe(withoutIndexes(key), t)}
	}
	return problem{line, message}
}

func describe(key string, t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[policy.Size]():
		return `a size in quotes, such as "512MiB"`
	case t == reflect.TypeFor[policy.Duration]():
		return `a length of time in quotes, such as "45m"`
	case kind == reflect.String:
		return "text in quotes"
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return "a list of tables, each opened with [[" + key + "]]"
	case kind == reflect.Slice:
		return `a list, such as ["one", "two"]`
	case kind == reflect.Int || kind == reflect.Int64:
		return "a whole number, without quotes"
	case kind == reflect.Float64:
		return "a number, without quotes"
	}
	return "a table, opened with [" + key + "]"
}
