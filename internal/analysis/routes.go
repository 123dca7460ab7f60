package analysis

import (
	"bytes"
	"strings"
)

const maxSegments = 8

// addRoute files a request path, and returns its words. Source seldom spells a
// route as a request does, so each run of its segments is looked for: the rest
// may be parameters, or the prefix under which it is mounted.
func (e *extraction) addRoute(token string, guess bool) string {
	route, _, _ := strings.Cut(token, "?")
	segments := strings.SplitN(strings.Trim(route, "/"), "/", maxSegments+1)
	segments = segments[:min(len(segments), maxSegments)]
	isFixed := func(segment string) bool {
		return isPathLike(segment) && hasLetter(segment) && !isDigit(segment[0]) && segment[0] != '.'
	}
	c := clue{kind: KindRoute, text: route, guess: guess}
	for end, last := range segments {
		if !isFixed(last) || isMountPoint(last) {
			continue
		}
		c.names = append(c.names, anchors(last)[0])
		for start := end; start >= 0 && isFixed(segments[start]); start-- {
			c.needles = append(c.needles, strings.Join(segments[start:end+1], "/"))
		}
	}
	if len(c.names) == 0 {
		return ""
	}
	e.add(c)
	return token
}

// isMountPoint recognises "api", "v2" and "api/v2", which many routes share.
func isMountPoint(part string) bool {
	part = strings.TrimPrefix(strings.TrimPrefix(part, "api"), "/")
	return strings.TrimRight(strings.TrimPrefix(part, "v"), "0123456789") == ""
}

// lookForRoute grades a line by the segments that it has. One that leaves the end
// of the route unexplained is only a near miss.
func (s *scanner) lookForRoute(c *clue, data []byte) (offset int, grade uint8) {
	last := c.needles[len(c.needles)-1]
	for _, id := range c.terms {
		for _, place := range s.places[id] {
			line := lineAround(data, int(place), maxHeading)
			if bytes.IndexByte(line, '/') < 0 {
				continue
			}
			fit, segments := uint8(0), 0
			for _, needle := range c.needles {
				found, open := hasRoute(line, needle)
				if !found {
					continue
				}
				segments += 1 + strings.Count(needle, "/")
				if fit = max(fit, gradeElsewhere); open || strings.HasSuffix(last, needle) {
					fit = gradeUsed
				}
			}
			if fit == gradeUsed {
				fit += uint8(segments)
			}
			if fit > grade {
				offset, grade = int(place), fit
			}
		}
	}
	return offset, grade
}

// hasRoute reports whether a string on the line is the route, give or take a
// method, a mount point and parameters. It is open if parameters may end it.
func hasRoute(line []byte, route string) (found, open bool) {
	for from := 0; ; from++ {
		i := bytes.Index(line[from:], []byte(route))
		if i < 0 {
			return false, false
		}
		from += i
		before, after := line[:from], line[from+len(route):]
		quote := bytes.LastIndexAny(before, "\"'`")
		rest, slash := bytes.CutPrefix(after, []byte("/"))
		if quote < 0 || len(rest) == 0 || isIdent(rest[0]) || rest[0] == '-' || rest[0] == '.' {
			continue
		}
		prefix := string(bytes.TrimLeft(before[quote+1:], "^ ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		mounted := strings.HasSuffix(prefix, "/") && !strings.Contains(prefix, "//") &&
			(isMountPoint(strings.Trim(prefix, "/")) || strings.ContainsAny(prefix, "}>:"))
		if mounted || prefix == "" && (slash || strings.Contains(route, "/")) {
			if end := bytes.IndexAny(rest, "\"'`"); end >= 0 {
				rest = rest[:end]
			}
			return true, slash && !bytes.Contains(bytes.TrimRight(rest, "/$"), []byte("/"))
		}
	}
}
