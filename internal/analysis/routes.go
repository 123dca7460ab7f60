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
	if among(path.Ext(route), ".js .css .map .ico .png .svg .woff2") {
		c.doubt = "it may be a built or static file"
	}
	c.runs = runsOf(c.segments)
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
	for _, id := range c.terms {
		for _, place := range s.routePlaces(id, name, data) {
			line := lineAround(data, int(place), maxHeading)
			explained := explainRoute(line, c.runs)
			if explained == 0 {
				continue
			}
			if explained > best {
				offset, best = int(place), explained
			}
			if hasWordAmong(string(line), "group prefix mount use scope namespace nest mapping controller") {
				mounted |= explained
			}
		}
	}
	for i := 0; i < len(c.segments) && best != 0; i++ {
		if isFixed(c.segments[i]) {
			wanted |= 1 << i
			if slices.Contains(strings.FieldsFunc(strings.ToLower(name), notIdent), c.segments[i]) {
				mounted |= 1 << i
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

// routePlaces returns the places of a term whose lines may hold a route. Many routes share words, so each file sifts them once.
func (s *scanner) routePlaces(id termID, name string, data []byte) []int32 {
	if len(s.places[id]) == 0 {
		return nil
	}
	if s.routesOf != name {
		s.routesOf, s.routes = name, map[termID][]int32{}
	}
	places, sifted := s.routes[id]
	if !sifted {
		places = slices.DeleteFunc(slices.Clone(s.places[id]), func(place int32) bool {
			line := lineAround(data, int(place), maxHeading)
			return !touchesSlash(data, int(place)) || !bytes.ContainsAny(line, "\"'`") || s.inComment(name, data, int(place))
		})
		s.routes[id] = places
	}
	return places
}

// touchesSlash reports whether a slash stands on either side of the segment at the offset.
func touchesSlash(data []byte, offset int) bool {
	within := func(r rune) bool { return !notIdent(r) || strings.ContainsRune(".-@+~", r) }
	return bytes.HasSuffix(bytes.TrimRightFunc(data[max(0, offset-maxWordLength):offset], within), []byte("/")) ||
		bytes.HasPrefix(bytes.TrimLeftFunc(data[offset:min(len(data), offset+maxClueLength)], within), []byte("/"))
}

// run is some neighbouring segments of a route, with a bit for each fixed one, and one for the segment after them.
type run struct {
	text        string
	fixed, next uint
}

func runsOf(segments []string) (runs []run) {
	var fixed uint
	for i, segment := range segments {
		if isFixed(segment) {
			fixed |= 1 << i
		}
	}
	for end := range segments {
		for start := end; start >= 0 && isFixed(segments[end]) && isPathLike(segments[start]); start-- {
			runs = append(runs, run{strings.Join(segments[start:end+1], "/"), (1<<(end+1) - 1<<start) & fixed, 1 << (end + 1) & fixed})
		}
	}
	return runs
}

// explainRoute returns a bit for each fixed segment that the line spells or takes as a parameter.
func explainRoute(line []byte, runs []run) (explained uint) {
	for _, r := range runs {
		found, open := hasRoute(line, r.text)
		if found {
			explained |= r.fixed
		}
		if open {
			explained |= r.next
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
