package source

import (
	"io"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/localdir"
	"triagebox/internal/gitref"
)

// readHead returns the commit and the branch of a local repository's HEAD, or nothing if it can't read them.
// It reads git's files itself, since running git there would obey the repository's configuration.
func readHead(files localdir.Dir) (commit, branch string) {
	common := files.At(couriermsg.CommonTop)
	value, branch := readGitFile(files.At(couriermsg.GitTop), "HEAD"), "HEAD"
	for range 5 {
		ref, symbolic := strings.CutPrefix(value, "ref: ")
		if !symbolic || gitref.Check(ref) != nil {
			break
		}
		branch = strings.TrimPrefix(ref, "refs/heads/")
		if value = readGitFile(common, ref); value == "" {
			value = parseRefs(readGitFile(common, "packed-refs"))[ref]
		}
	}
	if !gitref.IsID(value) {
		return "", ""
	}
	return value, branch
}

// readGitFile returns "" for a file that can't be read.
func readGitFile(dir localdir.Dir, name string) string {
	f, err := dir.Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, 64<<20))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}
