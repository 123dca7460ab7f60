package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// shape is a kind of credential. Its pattern's group is the part to hide. The pattern is compiled only
// for a text that holds one of the hints, in any case.
type shape struct {
	hints   []string
	pattern func() *regexp.Regexp
	// vague marks a pattern that also matches names and placeholders.
	vague bool
}

var shapes = sync.OnceValue(func() []shape {
	of := func(hints, pattern string, vague bool) shape {
		return shape{strings.Fields(hints), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) }), vague}
	}
	return []shape{
		// As one pattern, each key that is cut short would search the rest of the text for its end.
		of("-----end", `(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?-----END [A-Z ]*-----)`, false),
		of("-----begin", `(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w+/=\s\\]*)`, false),
		of("glpat- gldt- glrt- glrtr- glcbt- glptt- gloas- glft- glimt- glagent- glsoat-", `(gl(?:pat|dt|rtr?|cbt|ptt|oas|ft|imt|agent|soat)-[\w-]{16,}(?:\.[\w-]+)*)`, false),
		of("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ hf_", `\b((?:gh[pousr]_|github_pat_\w+_|npm_|hf_)[A-Za-z0-9]{30,})`, false),
		of("akia asia aiza", `\b((?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35})`, false),
		of("sk- _live_ xox pypi-", `\b((?:sk-|[sr]k_live_|xox[abeprs]-|pypi-AgE)[\w-]{20,})`, true),
		of("hooks.slack.com", `hooks\.slack\.com/services/([\w/]{20,})`, false),
		of("eyj", `\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)`, false),
		of("@", `://[^\s/:@]*:([^\s/@]{3,})@`, false),
		of("authorization", `(?i)authorization["']?\s*[:=,]\s*["']?(?:basic|bearer|token) +([\w.~+/=-]{12,})`, false),
		of("bearer private-token x-api-key", `(?i)(?:bearer|private-token:|x-api-key:) +([\w.~+/=-]{16,})`, true),
		of("passw secret token key", `(?i)(?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)["']?\s*(?::=|=>|[:=])\s*["']([^\s"']{8,})["']`, true),
		of("passw secret token key", `(?:PASSWORD|SECRET|TOKEN|_KEY|password|secret|token|_key)=([\w.~+/=!@#%-]{8,})`, true),
	}
})

func shaped(s string) []span {
	var found []span
	lower := strings.ToLower(s)
	for _, shape := range shapes() {
		if !slices.ContainsFunc(shape.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			continue
		}
		for _, m := range shape.pattern().FindAllStringSubmatchIndex(s, -1) {
			if !shape.vague || plausible(s[m[2]:m[3]]) {
				found = append(found, span{m[2], m[3]})
			}
		}
	}
	return found
}

// plausible tells a value from a word or a placeholder.
func plausible(value string) bool {
	return strings.ContainsAny(value, "0123456789") && !strings.ContainsAny(value[:1], "${<%")
}
