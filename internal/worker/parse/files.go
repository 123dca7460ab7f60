package parse

import (
	"fmt"
	"path"
	"strings"
	"unicode"

	"triagebox/internal/report"
)

const (
	maxStem = 100
	maxExt  = 16
)

// nameSafely gives each file a base name that is unique, whatever the letter
// case, and that neither a path nor a shell gives a meaning to.
func nameSafely(files []report.File) []report.File {
	var named []report.File
	taken := map[string]bool{}
	for _, f := range files {
		stem, ext := safeName(f.Name)
		name := stem + ext
		for n := 2; taken[strings.ToLower(name)]; n++ {
			name = fmt.Sprintf("%s-%d%s", stem, n, ext)
		}
		taken[strings.ToLower(name)] = true
		named = append(named, report.File{Name: name, Data: f.Data})
	}
	return named
}

func safeName(name string) (stem, ext string) {
	name = strings.Map(func(r rune) rune {
		if !report.NotInID(r) || unicode.In(r, unicode.L, unicode.N, unicode.M) && !isHidden(r) {
			return r
		}
		return '_'
	}, baseName(name))
	name = strings.TrimRight(strings.TrimLeft(name, ".-"), ".")
	if ext = path.Ext(name); len(ext) > maxExt {
		ext = ""
	}
	stem = strings.TrimSuffix(name, ext)
	if len(stem) > maxStem {
		stem = strings.ToValidUTF8(stem[:maxStem], "")
	}
	if stem == "" {
		stem = "attachment"
	}
	return stem, ext
}

// baseName drops the directories of a Unix or Windows path.
func baseName(name string) string {
	return name[strings.LastIndexAny(name, `/\`)+1:]
}
