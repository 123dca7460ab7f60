package environment

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/flock"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALayerIsMadeOnceAndWholeOrNotAtAll(t *testing.T) {
	dir, broken := filepath.Join(t.TempDir(), storeDir, "key"), errors.New("broken")
	_, err := use(t.Context(), dir, func(dir string) (label, error) { return label{}, errors.Join(os.Mkdir(dir+"/part", 0o700), broken) })
	if _, gone := os.Stat(dir); !errors.Is(err, broken) || gone == nil {
		t.Fatalf("a failure gave %v, and left its directory: %v", err, gone == nil)
	}
	must(t, os.MkdirAll(dir+"/part", 0o700)) // as a killed job leaves it
	var made atomic.Int64
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(func() {
			l, err := use(t.Context(), dir, func(dir string) (label, error) {
				made.Add(1)
				return label{Digest: "whole"}, os.Mkdir(dir+"/part", 0o700)
			})
			if err != nil || l.Digest != "whole" {
				t.Errorf("got %+v, %v", l, err)
			}
		})
	}
	if jobs.Wait(); made.Load() != 1 {
		t.Errorf("it was made %d times", made.Load())
	}
}

func TestAJobCanGiveUpWaitingForAnother(t *testing.T) {
	dir := t.TempDir()
	held, err := flock.Open(dir, flock.Exclusive)
	must(t, err)
	defer held.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := use(ctx, dir, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestCollectKeepsWhatIsRecentOrInUse(t *testing.T) {
	p, now := policyfile.Default(), time.Now()
	p.StateDir, p.Retention.MaxSize, p.Retention.MaxAge.Duration = t.TempDir(), 100, 10*time.Hour
	store := filepath.Join(p.StateDir, storeDir)
	for i, c := range []struct {
		name string
		size policy.Size
	}{{"a new", 60}, {"b too much", 60}, {"c fits", 30}, {"d old", 1}, {"e in use", 60}} {
		l, err := use(t.Context(), filepath.Join(store, c.name), func(string) (label, error) { return label{Size: c.size}, nil })
		must(t, errors.Join(err, os.Chtimes(l.dir, now, now.Add(-4*time.Hour*time.Duration(i)))))
		if t.Cleanup(func() { l.held.Close() }); c.name != "e in use" {
			flock.Release(l.held)
		}
	}
	must(t, os.Mkdir(store+"/f killed", 0o700))
	removed, err := Collect(p, now)
	left, _ := filepath.Glob(store + "/*")
	if err != nil || removed != 3 || !slices.Equal(left, []string{store + "/a new", store + "/c fits", store + "/e in use"}) {
		t.Errorf("removed %d, left %q: %v", removed, left, err)
	}
}

func TestTheCheckFailsForALayerThatSawTooMuch(t *testing.T) {
	m := &Maker{Policy: policyfile.Default()}
	m.Policy.StateDir = t.TempDir()
	must(t, os.Mkdir(filepath.Join(m.Policy.StateDir, storeDir), 0o700))
	for _, c := range []struct {
		step, saw string
		want      audit.Status
	}{
		{stepFetch, sawRegistries, audit.Passed}, {stepBuild, inside.Source, audit.Passed},
		{stepFetch, inside.Source, audit.Failed}, {stepBuild, sawRegistries, audit.Failed}, {stepBuild, inside.Report, audit.Failed},
	} {
		m.layers = []*layer{{label: label{Step: c.step, Saw: []string{inside.Work, c.saw}}}}
		if got := m.Check(); got.Status != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}
