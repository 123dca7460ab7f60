package releases

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"triagebox/internal/gitref"
	"triagebox/internal/worker/workermsg"
)

// Named returns the listed releases that report.json names: first those with their whole name, as in
// "v1.2", and then those with their number alone.
func Named(report []byte, listed []gitref.Named) (named []gitref.Named) {
	word, number := regexp.MustCompile(`[\pL\pN_./+-]*[\pL\pN]`), regexp.MustCompile(`\d+(\.\d+)+(-?(alpha|beta|rc|pre)[.\d]*)?`)
	names, numbers := map[string]bool{}, map[string]bool{}
	decoder := json.NewDecoder(strings.NewReader(string(report)))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		s, _ := token.(string)
		for _, w := range word.FindAllString(strings.ToLower(s), -1) {
			names[w], names[w[strings.LastIndexByte(w, '/')+1:]] = true, true
			if !strings.HasPrefix(w, "http/") {
				numbers[number.FindString(w)] = true
			}
		}
	}
	delete(numbers, "")
	for _, n := range listed {
		if names[strings.ToLower(n.Ref)] {
			named = append(named, n)
		}
	}
	for _, n := range listed {
		if numbers[number.FindString(strings.ToLower(n.Ref))] && !slices.Contains(named, n) {
			named = append(named, n)
		}
	}
	return named[:min(len(named), workermsg.MaxNamed)]
}

// Find takes a release's name as an agent may write it: whole, as its directory, or without its "v".
func Find(listed []gitref.Named, name string) (gitref.Named, bool) {
	for _, matches := range []func(gitref.Named) bool{
		func(n gitref.Named) bool { return n.Ref == name },
		func(n gitref.Named) bool { return n.Dir() == name || n.Commit == name || n.Ref == "v"+name },
	} {
		if i := slices.IndexFunc(listed, matches); i >= 0 {
			return listed[i], true
		}
	}
	return gitref.Named{}, false
}
