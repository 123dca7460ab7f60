package analysis

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// nameSources says where a project states its name, by the ending of a file at its top.
var nameSources = sync.OnceValue(func() map[string]*regexp.Regexp {
	assigned, member := regexp.MustCompile(`(?m)(?:^\s*|\(|\.)name\s*=\s*["']?([\w.-]+)`), regexp.MustCompile(`"name"\s*:\s*"([^"]+)"`)
	heading := regexp.MustCompile(`(?m)\A(?:\s*[\[<!=].*\n)*?\s*(?:# *|<h1[^>]*>\s*)?(\pL[\w.-]*(?: [\w.-]+)?)(?: *$|\r|:| - | is | \[|</h1>)`)
	return map[string]*regexp.Regexp{
		"go.mod": regexp.MustCompile(`(?m)^module [^/\s]+/(\S+)`), "package.json": member, "composer.json": member,
		"cargo.toml": assigned, "pyproject.toml": assigned, "setup.py": assigned, "setup.cfg": assigned, ".gemspec": assigned, "settings.gradle": assigned,
		"pom.xml":      regexp.MustCompile(`(?s)\A(?:.*?</parent>)?.*?<artifactId>([^<]+)`),
		"configure.ac": regexp.MustCompile(`AC_INIT\(\[?([\w -]+)`), "cmakelists.txt": regexp.MustCompile(`(?i)\bproject\s*\(\s*([\w-]+)`),
		"readme": heading, "readme.md": heading, "readme.rst": heading, "readme.txt": heading, "readme.markdown": heading,
	}
})

// projectNames holds what the project calls itself, by the squashed form. A report repeats it, and so does much of the code.
type projectNames map[string]string

func (p projectNames) has(name string) bool { return p[squash(name)] != "" }

func (t *tree) projectNames() projectNames {
	names := projectNames{}
	r := reader{tree: t}
	for _, name := range t.paths {
		if strings.Contains(name, "/") {
			continue
		}
		pattern := nameSources()[strings.ToLower(name)]
		if path.Ext(name) == ".gemspec" {
			names[squash(stemOf(name))] = stemOf(name)
		}
		if pattern == nil {
			continue
		}
		data, _ := r.read(name)
		if match := pattern.FindSubmatch(data[:min(len(data), 8<<10)]); match != nil {
			for part := range strings.SplitSeq(string(match[1]), "/") {
				names[squash(strings.TrimSuffix(part, "-parent"))] = part
			}
		}
	}
	delete(names, "")
	return names
}

// squash makes ShopKit, shop-kit and shop_kit one name.
func squash(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if notIdent(r) || r == '_' {
			return -1
		}
		return r
	}, name))
}

// isDependency reports whether a path or a frame lies in another project than this one.
func (x *index) isDependency(c *clue) bool {
	parts := strings.Split(c.path, "/")
	if c.inPackage && len(parts) > 1 {
		// Many projects share org/apache, so it takes three names to tell. One with files of its own is a project's.
		top, above := path.Join(parts[:min(3, len(parts)-1)]...)+"/", path.Join(parts[:min(2, len(parts)-1)]...)+"/"
		return !slices.ContainsFunc(x.tree.paths, func(name string) bool {
			dir, _ := path.Split(name)
			return strings.Contains(dir, top) || strings.HasSuffix(dir, above)
		})
	}
	for i, part := range slices.Backward(parts[:len(parts)-1]) {
		if !among(part, "node_modules site-packages dist-packages gems vendor .cargo .nuget") && (part != "mod" || i == 0 || parts[i-1] != "pkg") {
			continue
		}
		// The project itself may have been installed there.
		_, found := slices.BinarySearch(x.tree.dirs, parts[i+1])
		return !found && !slices.ContainsFunc(parts[i+1:min(len(parts), i+5)], func(dir string) bool {
			dir, _, _ = strings.Cut(dir, "@")
			return x.project.has(strings.TrimRight(dir, "0123456789.-"))
		})
	}
	return false
}
