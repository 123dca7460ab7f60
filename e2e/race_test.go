//go:build racejobs

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

// The job's processes get no GORACE, most are killed and never exit, and a confined one can open no file.
// So each opens its own file for the detector's reports as it starts. In a sandbox that fails, and a race
// shows as exit code 66.
const raceReports = `package main

// void __sanitizer_set_report_fd(void *);
// static void reportTo(long fd) { __sanitizer_set_report_fd((void *)fd); }
import "C"

import (
	"os"
	"syscall"
)

func init() {
	path := %q + "/" + os.Args[min(1, len(os.Args)-1)]
	if fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_APPEND|syscall.O_CLOEXEC, 0o666); err == nil {
		C.reportTo(C.long(fd))
	}
}
`

// These scenarios measure memory or build a binary of their own.
const notUnderRace = `Race|Sabotage|Memory`

func TestRaceDetectorFindsNothingInWholeJobs(t *testing.T) {
	reports := filepath.Join(testenv.Dir(), ".cache", "races")
	binary := buildForRaces(t, reports)
	found := func() map[string]string {
		byRole := map[string]string{}
		files, _ := os.ReadDir(reports)
		for _, file := range files {
			if data, _ := os.ReadFile(filepath.Join(reports, file.Name())); len(data) > 0 {
				byRole[file.Name()] = string(data)
			}
		}
		must(t, os.RemoveAll(reports))
		must(t, os.MkdirAll(reports, 0o755))
		return byRole
	}
	found()

	s := newSite(t)
	s.binary = filepath.Join(s.dir, "planted")
	must(t, exec.Command("cp", binary, s.binary).Run())
	s.job(submit("Raced.")).run().expect(t, success)
	planted := found()
	for _, role := range []string{"supervisor", "worker", "courier"} {
		if !strings.Contains(planted[role], "DATA RACE") {
			t.Fatalf("a race that was planted in the %s went unseen", role)
		}
	}

	scenarios := exec.Command(os.Args[0], "-test.run", cmp.Or(os.Getenv("TRIAGEBOX_RACE_TESTS"), "."), "-test.skip", notUnderRace, "-test.timeout", "55m")
	scenarios.Env = append(os.Environ(), "TRIAGEBOX_BINARY="+binary)
	scenarios.Stdout, scenarios.Stderr = os.Stdout, os.Stderr
	if err := scenarios.Run(); err != nil {
		t.Errorf("the scenarios: %v", err)
	}
	for role, report := range found() {
		t.Errorf("in `triagebox %s`:\n%s", role, report)
	}
}

// buildForRaces links statically, so that the binary still runs in a sandbox although the detector needs cgo.
// `go tool`, which builds the other mutants, would ignore -race.
func buildForRaces(t *testing.T, reports string) string {
	t.Helper()
	const race = `n, done := 0, make(chan bool); go func() { n++; close(done) }(); n++; <-done`
	binary := filepath.Join(testenv.Dir(), ".cache", "triagebox-race")
	_, err := buildWith([]mutation{
		{"planted", "internal/host/job", "Supervise", race},
		{"planted", "internal/confine", "File", race},
	}, map[string]string{
		filepath.Join(testenv.Dir(), "cmd/triagebox/races.go"):   fmt.Sprintf(raceReports, reports),
		filepath.Join(testenv.Dir(), "internal/host/job/cgo.go"): "//go:build cgo\npackage job\nconst linkedWithC = false\n",
	}, "CGO_ENABLED=1", "build", "-race", "-tags=netgo,osusergo", "-ldflags=-s -w -linkmode=external -extldflags=-static", "-buildvcs=false", "-o", binary, "./cmd/triagebox")
	must(t, err)
	return binary
}
