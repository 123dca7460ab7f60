package trackers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/durable"
	"triagebox/internal/host/errand"
	"triagebox/internal/report"
)

func (plain) Queue(context.Context, couriermsg.Question, io.Writer) error {
	return errors.New("only GitLab issues and a directory can list their reports, and the policy's tracker is neither")
}

// Queue keeps the courier's cache, and does not read it. Of two jobs that race, either's cache is whole.
func (t *issues) Queue(ctx context.Context, q couriermsg.Question, out io.Writer) error {
	u, err := t.load()
	if err != nil {
		return err
	}
	name := filepath.Join(t.policy.StateDir, "queue", fmt.Sprintf("%.8x", sha256.Sum256([]byte(t.Address()))))
	q.Cache, _ = os.ReadFile(name)
	o := Online(t.job.Name, nil)
	o.Out = out
	cache, err := errand.Run(ctx, couriermsg.QueueOfIssues, o, couriermsg.To[couriermsg.Question]{Upstream: u, Request: q})
	if cache != nil && os.MkdirAll(filepath.Dir(name), 0o700) == nil {
		_ = durable.Replace(name, cache) // without it, the next job reads more
	}
	return err
}

// Queue takes a report's file's time for its arrival.
func (t *directory) Queue(ctx context.Context, q couriermsg.Question, out io.Writer) error {
	entries, err := os.ReadDir(t.dir)
	if err != nil {
		return fmt.Errorf("read tracker.dir: %w", err)
	}
	var reports []couriermsg.Stored
	reruns := map[string][]string{}
	for _, entry := range entries {
		id := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		if extension := entry.Name()[len(id):]; strings.HasPrefix(extension, ".json-") || strings.HasPrefix(extension, ".cost-") {
			reruns[id] = append(reruns[id], extension)
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !strings.HasSuffix(id, ours) && report.CheckID(id) == nil {
			reports = append(reports, couriermsg.Stored{ID: id, Time: info.ModTime()})
		}
	}
	slices.SortFunc(reports, func(a, b couriermsg.Stored) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID)) })
	return queueOfFiles(ctx, t.job, q, out, func(yield func(couriermsg.Stored) bool) {
		for _, s := range reports {
			s.Advisory, s.Failure, s.Reruns = read(t.dir, s.ID+ours+".json"), read(t.dir, s.ID+ours+".failed"), map[string][]byte{}
			for _, extension := range reruns[s.ID+ours] {
				s.Reruns[extension] = read(t.dir, s.ID+ours+extension)
			}
			if !yield(s) {
				return
			}
		}
	})
}

// QueueOfResults is Tracker.Queue for the results in the named subdirectories of dir.
func QueueOfResults(ctx context.Context, job, dir string, names []string, q couriermsg.Question, out io.Writer) error {
	return queueOfFiles(ctx, job, q, out, func(yield func(couriermsg.Stored) bool) {
		for _, name := range names {
			if s, err := readResults(dir, name); err == nil && !yield(s) {
				return
			}
		}
	})
}

// readResults reads through the directory that it opened, whose name may be another user's to swap for a link.
func readResults(dir, name string) (s couriermsg.Stored, err error) {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return s, err
	}
	defer f.Close()
	info, err := f.Stat()
	if opened := fmt.Sprint("/proc/self/fd/", f.Fd()); err == nil {
		if s = (couriermsg.Stored{ID: name, Time: info.ModTime(), Advisory: read(opened, "advisory.json")}); s.Advisory == nil {
			s.Dossier = read(opened, "dossier.json")
		}
	}
	return s, err
}

// read returns nil for a file that is missing or is none.
func read(path ...string) []byte {
	raw, _ := report.ReadFile(filepath.Join(path...))
	return raw.Data
}

func queueOfFiles(ctx context.Context, job string, q couriermsg.Question, out io.Writer, reports iter.Seq[couriermsg.Stored]) error {
	in, w := io.Pipe()
	defer in.Close()
	go func() {
		defer w.Close()
		for s := range reports {
			if json.NewEncoder(w).Encode(s) != nil {
				return
			}
		}
	}()
	_, err := errand.Run(ctx, couriermsg.QueueOfFiles, errand.Options{Job: job, In: in, Out: out}, q)
	return err
}
