package render

import (
	"fmt"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/workermsg"
)

// file is one of a job's results. An empty one is left out.
type file struct {
	name  string
	write func(*advisory.Advisory) ([]byte, error)
}

func files() []file {
	return []file{
		{workermsg.FileJSON, (*advisory.Advisory).JSON},
		{workermsg.FileMarkdown, func(a *advisory.Advisory) ([]byte, error) { return []byte(Markdown(a)), nil }},
		{workermsg.FileSARIF, SARIF},
		{workermsg.FileFix, func(a *advisory.Advisory) ([]byte, error) { return []byte(a.Fix), nil }},
		{workermsg.FileReproducer, reproducerPatch},
		{workermsg.FileOSV, osv},
	}
}

// Files returns the files of an advisory that has been redacted, by name.
func Files(a *advisory.Advisory) (map[string][]byte, error) {
	all := map[string][]byte{}
	for _, f := range files() {
		data, err := f.write(a)
		if err != nil {
			return nil, fmt.Errorf("can't write %s: %w", f.name, err)
		}
		if len(data) > 0 {
			all[f.name] = data
		}
	}
	return all, nil
}
