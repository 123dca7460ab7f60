package errand

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"triagebox/internal/courier/couriermsg"
)

// prepared has a func() (*courier, error) for each courier that waits, under the key of its errand.
var prepared sync.Map

// key holds all that is fixed when a courier starts, so no errand gets one that has other rights.
func (o Options) key(name string) string {
	return fmt.Sprintf("%q %q %#v %d", name, o.Job, o.Rights, len(o.Files))
}

// Prepare starts a courier in the background, for the next errand with this name and these rights.
// That errand meets any error. Dismiss must follow.
func Prepare[Request, Reply any](e couriermsg.Errand[Request, Reply], o Options) {
	o.In, o.Out = strings.NewReader(""), io.Discard
	started := sync.OnceValues(func() (*courier, error) { return start(string(e), o) })
	if _, known := prepared.LoadOrStore(o.key(string(e)), started); !known {
		go func() { _, _ = started() }()
	}
}

func takeOrStart(name string, o Options) (*courier, error) {
	started, ok := prepared.LoadAndDelete(o.key(name))
	if !ok {
		return start(name, o)
	}
	c, err := started.(func() (*courier, error))()
	if err == nil {
		c.streams.in, c.streams.out = cmp.Or(o.In, c.streams.in), cmp.Or(o.Out, c.streams.out)
	}
	return c, err
}

// Dismiss ends the prepared couriers that no errand took.
func Dismiss() {
	for key := range prepared.Range {
		if started, ok := prepared.LoadAndDelete(key); ok {
			c, _ := started.(func() (*courier, error))()
			c.Close()
		}
	}
}
