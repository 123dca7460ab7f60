package batch

import (
	"bytes"
	"fmt"
)

// namedLines puts a job's name before each line of its log. It never breaks a line, since only the start of one
// says whether the host or the sandbox wrote it.
type namedLines struct {
	*Batch
	name string
	open []byte
}

func (n *namedLines) Write(p []byte) (int, error) {
	n.printing.Lock()
	defer n.printing.Unlock()
	for piece := range bytes.Lines(p) {
		if n.open = append(n.open, piece...); piece[len(piece)-1] == '\n' {
			fmt.Fprintf(n.Log, "[%s] %s", n.name, n.open)
			n.open = n.open[:0]
		}
	}
	return len(p), nil
}
