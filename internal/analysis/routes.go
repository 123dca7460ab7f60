package analysis

import (
	"bytes"
	"math/bits"
	"path"
	"slices"
	"strings"
)

const maxSegments = 8

// addRoute files a request path, and returns its words.
func (e *extraction) addRoute(token string, guess bool, at place) string {
	route := token[:strings.IndexAny(token+"?", "?#")]
	c := clue{kind: KindRoute, text: route, guess: guess, stress: 1}
	c.segments = strings.SplitN(strings.Trim(route, "/"), "/", maxSegments+1)
	c.segments = c.segments[:min(len(c.segments), maxSegments)]
	for i, segment := range c.segments {
		// In PHP and its like, the address is the file.
		if isFileName(segment) && c.path == "" {
			c.path = "/" + strings.Join(c.segments[:i+1], "/")
		}
		if isFixed(segment) && len(c.names) > 0 && among(segment, "new edit") { // a framework may add these to a resource
			c.names = append(c.names, segment)
		} else if isFixed(segment) {
			c.names = slices.Insert(c.names, 0, anchors(stemOf(segment) + " x")[0])
		}
	}
	if len(c.names) == 0 {
		return ""
	}
	c.guess = c.guess || c.path != "" && isOwnFile(path.Base(c.path)) || strings.Contains(route, "..")
	e.add(c, at)
	return token
}

// isFixed tells the segments that source must spell from values, and from the mount points that many routes share.
func isFixed(segment string) bool {
	return isPathLike(segment) && hasLetter(segment) && !isDigit(segment[0]) && segment[0] != '.' && !isMountPoint(segment)
}

// isMountPoint recognises "api", "v2" and "api/v2", which many routes share.
func isMountPoint(part string) bool {
	part = strings.TrimPrefix(strings.TrimPrefix(part, "api"), "/")
	return strings.TrimRight(strings.TrimPrefix(part, "v"), "0123456789") == ""
}

// lookForRoute grades a file by the segments that it explains. Source seldom spells a route as a
// request does, so each run of its segments is looked for: the rest may be parameters, or the prefix
// under which it is mounted. A file that leaves a segment unexplained is only a near miss.
func (s *scanner) lookForRoute(c *clue, name string, data []byte) (offset int, grade uint8) {
	var wanted, mounted, best uint
	for i, segment := range c.segments {
		if isFixed(segment) {
			wanted |= 1 << i
			if slices.Contains(strings.FieldsFunc(strings.ToLower(name), notIdent), segment) {
				mounted |= 1 << i
			}
		}
	}
	for _, id := range c.terms {
		for _, place := range s.places[id] {
			line := lineAround(data, int(place), maxHeading)
			if bytes.IndexByte(line, '/') < 0 {
				continue
			}
			explained := explainRoute(line, c.segments) & wanted
			if explained == 0 || s.inComment(name, data, int(place)) {
				continue
			}
			if explained > best {
				offset, best = int(place), explained
			}
			for word := range words(string(line)) {
				if among(word, "group prefix mount use scope namespace nest mapping controller") {
					mounted |= explained
				}
			}
		}
	}
	switch {
	case best == 0:
		return 0, 0
	case best|mounted&(best&-best-1) != wanted: // only what comes before the line's segments can be a prefix
		return offset, gradeElsewhere
	}
	return offset, gradeUsed + uint8(bits.OnesCount(best))
}

// explainRoute returns a bit for each segment that the line spells or takes as a parameter.
func explainRoute(line []byte, segments []string) (explained uint) {
	for end := range segments {
		for start := end; start >= 0 && isFixed(segments[end]) && isPathLike(segments[start]); start-- {
			found, open := hasRoute(line, strings.Join(segments[start:end+1], "/"))
			if found {
				explained |= 1<<(end+1) - 1<<start
			}
			if open {
				explained |= 1 << (end + 1)
			}
		}
	}
	return explained
}

// hasRoute reports whether a string on the line is the route, give or take a
// method, a mount point and parameters. It is open if a parameter may follow.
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
			return true, slash
		}
	}
}
