// Package imagename compares the names of images.
package imagename

import "strings"

// Same fills in what Docker leaves unsaid, so that debian and docker.io/library/debian:latest are one name.
func Same(a, b string) bool { return canonical(a) == canonical(b) }

func canonical(name string) string {
	for _, prefix := range []string{"index.docker.io/", "docker.io/", "library/"} {
		name = strings.TrimPrefix(name, prefix)
	}
	if !strings.Contains(name[strings.LastIndex(name, "/")+1:], ":") {
		name += ":latest"
	}
	return name
}
