package isolation

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"triagebox/internal/durable"
	"triagebox/internal/guest/probemsg"
)

// note says that a sandbox left a marker in every writable place.
type note struct {
	Version int       `json:"version"`
	Job     string    `json:"job"`
	Time    time.Time `json:"time"`
	// Boot is there because a marker that a reboot wiped would prove nothing.
	Boot string `json:"boot"`
}

const noteVersion = 1

// notebook keeps the latest note for one configuration.
type notebook struct {
	path, job, boot string
	places          int
}

func newNotebook(s Subject, boot string, writable []string) notebook {
	configuration := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Config.Runtime, s.Config.RuntimePath, s.Spec.Image.Digest, writable))
	return notebook{filepath.Join(s.Config.StateDir, "markers", fmt.Sprintf("%x.json", configuration[:16])), s.Config.Name, boot, len(writable)}
}

// read returns the zero note if there is none to rely on.
func (b notebook) read() (n note) {
	if json.Unmarshal([]byte(contents(b.path)), &n) != nil || n.Version != noteVersion || n.Boot != b.boot {
		return note{}
	}
	return n
}

// write notes the markers in a probe's report, if it left them all. Jobs may race: any one's note is true.
func (b notebook) write(r probemsg.Report) (note, error) {
	if len(r.Writes) != b.places || slices.ContainsFunc(r.Writes, func(o probemsg.Outcome) bool { return !o.Succeeded }) {
		return note{}, nil
	}
	n := note{noteVersion, b.job, time.Now().UTC(), b.boot}
	data, err := json.Marshal(n)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(b.path), 0o700)); err != nil {
		return n, err
	}
	return n, durable.Replace(b.path, data)
}

func judgeMarker(e *evidence, f *finding) {
	if e.earlier.Job == "" {
		f.lack("no earlier sandbox could leave its markers")
	} else {
		f.fact("Markers left by", "a sandbox of job %s, at %s", e.earlier.Job, e.earlier.Time.Format(time.RFC3339))
	}
	for _, marker := range e.plan.markers() {
		f.weighOutcome("read "+marker, e.read(marker))
	}
	f.besideWrites(e)
}

func judgeStorage(e *evidence, f *finding) {
	f.witness(e)
	for _, place := range e.plan.writable {
		switch v, seen := e.view.storage[place]; {
		case !e.sharedKernel():
		case !seen:
			f.lack("the host could not see what holds %s", place)
		case !v.inMemory || v.size != e.info.Limits.Disk:
			f.fail("%s is not on the sandbox's own storage", place)
		}
	}
	if e.step.status.ids() == nil {
		f.lack("the host never saw the sandbox's process")
	} else if e.survived {
		f.fail("the sandbox's process outlived its step")
	}
	f.besideWrites(e)
	f.unchangedOnHost(e)
	f.fact("Ends with the sandbox", "its processes, and all that it wrote")
	f.fact("Kept by the host", "the signed results, for up to %v; an advisory, until it is delivered; one summary record; layers that were made without a report", e.Policy.Retention.MaxAge.Duration)
	f.fact("Kept elsewhere", "the advisory, by the tracker; the job's log and artifacts, by GitLab; whatever the model's provider keeps")
}
