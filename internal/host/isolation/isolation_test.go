package isolation

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/host/gate"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/testenv"
)

func TestSecretsAreFoundAndNeverRepeated(t *testing.T) {
	const key = "sk_live_abcdef=tail"
	s := Subject{Secrets: []string{"", key, "short"}, JobEnv: []string{"COPY=x" + key, "EMPTY=", "A=shorter", "B=short"}}
	s.Spec.Image.Env = []string{key}
	got := s.search([]string{"--key=" + key}, probemsg.Report{Self: probemsg.Self{Visible: []string{key}}, Calls: []probemsg.Reply{{Header: "X-Key: " + key}}})
	want := []string{
		"the job's variables, in COPY", "the job's variables, in B", "the image's variables",
		"the process that the host sees", "the processes that the probe sees", "the gate's replies",
	}
	if !slices.Equal(got.Found, want) || !got.SawProcess || s.search([]string{""}, probemsg.Report{}).SawProcess {
		t.Errorf("got %+v", got)
	}
}

func TestRulesThatWereLoadedAgainAreNotUnchanged(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "iptables")
	g, err := gate.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	fresh, _ := g.Loaded() // Open has succeeded
	probed := fresh
	probed.Refused += judgemsg.DecoyPackets
	if c := RulesUnchanged(fresh, probed, nil); c.Status != audit.Passed {
		t.Errorf("after the probe: %+v", c)
	}
	if c := RulesUnchanged(fresh, fresh, nil); c.Status != audit.Failed {
		t.Errorf("with new counters: %+v", c)
	}
	if c := RulesUnchanged(fresh, gate.Rules{}, os.ErrClosed); c.Status != audit.NotProved {
		t.Errorf("without a second reading: %+v", c)
	}
}

func TestMarkerRecords(t *testing.T) {
	s := Subject{Config: sandbox.Config{Name: "job", StateDir: t.TempDir()}}
	places := []string{inside.Tmp}
	record := newMarkerRecord(s, "boot", places)
	if _, err := record.write(probemsg.Report{Writes: []probemsg.Outcome{{Made: true}}}); err != nil || record.read().Job != "" {
		t.Fatalf("a marker that wasn't left is noted: %v", err)
	}
	var jobs sync.WaitGroup
	for range 50 {
		jobs.Go(func() {
			_, err := record.write(probemsg.Report{Writes: []probemsg.Outcome{{Succeeded: true}}})
			if n := record.read(); err != nil || n.Job != "job" {
				t.Errorf("read %+v after %v", n, err)
			}
		})
	}
	jobs.Wait()
	if files, _ := os.ReadDir(filepath.Dir(record.path)); len(files) != 1 {
		t.Errorf("%d files are left", len(files))
	}
	if newMarkerRecord(s, "next boot", places).read().Job != "" || newMarkerRecord(s, "boot", []string{inside.Work}).read().Job != "" {
		t.Error("a record counts after a reboot, or for another configuration")
	}
}

func TestVerdictNamesEveryCheckThatDidNotPass(t *testing.T) {
	if Verdict(nil) == nil || Verdict([]audit.Check{{ID: "files.mounts"}}) == nil {
		t.Error("no checks, or one without a status, pass")
	}
	var checks []audit.Check
	for i, status := range slices.Repeat([]audit.Status{audit.NotProved, audit.Passed, audit.Failed}, 3) {
		checks = append(checks, audit.Check{ID: fmt.Sprint("id", i), Status: status})
	}
	message := Verdict(checks).Error()
	for _, c := range checks {
		if strings.Contains(message, c.ID) == (c.Status == audit.Passed) {
			t.Errorf("%s is %s in:\n%s", c.ID, c.Status, message)
		}
	}
	if first, _, _ := strings.Cut(message, "\n"); !strings.Contains(first, " failed: ") {
		t.Errorf("a failure is not first: %s", first)
	}
}
