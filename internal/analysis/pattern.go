package analysis

import (
	"regexp"
	"strings"
	"sync"
)

// pattern is a regular expression that is compiled on first use. Compiling them all costs more than searching a small project.
type pattern struct {
	source   string
	once     sync.Once
	compiled *regexp.Regexp
}

func (p *pattern) get() *regexp.Regexp {
	p.once.Do(func() { p.compiled = regexp.MustCompile(p.source) })
	return p.compiled
}

func (p *pattern) matches(s string) bool { return p.get().MatchString(s) }

// start returns the plain letters with which every match of an anchored pattern starts, without compiling it.
// The pattern must have no alternative at its top.
func (p *pattern) start() string {
	end := 1 + strings.IndexAny(p.source[1:]+"$", `\.+*?()|[]{}^$`)
	if end < len(p.source) && strings.IndexByte("*?{", p.source[end]) >= 0 {
		end--
	}
	return p.source[1:max(1, end)]
}
