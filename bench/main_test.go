package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var (
	rowsFlag   = flag.String("rows", "", "the rows to measure, with commas between them; all by default")
	roundsFlag = flag.Int("rounds", 0, "the rounds of each row; each has its own number by default")
)

// row is one scenario, which may give several results.
type row struct {
	name    string
	rounds  int
	measure func(l *lab, rounds int) []result
}

var rows = []row{
	{"replay", 7, measureReplay},
	{"proof", 3, measureProof},
	{"layer", 41, measureLayer},
	{"releases", 3, measureReleases},
	{"triage", 21, measureTriage},
	{"job", 11, measureJob},
	{"stream", 7, measureStreams},
	{"request", 11, measureRequest},
	{"tree", 5, measureTree},
	{"memory", 3, measureMemory},
	{"scale", 3, measureScale},
	{"inbox", 5, measureInbox},
}

func chooseRows(list string) ([]row, error) {
	var chosen []row
	for _, name := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == name })
		if i < 0 {
			var names []string
			for _, r := range rows {
				names = append(names, r.name)
			}
			return nil, fmt.Errorf("there is no row %q: ROWS takes %s", name, strings.Join(names, ","))
		}
		chosen = append(chosen, rows[i])
	}
	if chosen == nil {
		return rows, nil
	}
	return chosen, nil
}

func BenchmarkTargets(b *testing.B) {
	chosen, err := chooseRows(*rowsFlag)
	if err != nil {
		b.Fatal(err)
	}
	if *roundsFlag < 0 {
		b.Fatal("ROUNDS must be 1 or more")
	}
	l := newLab(b)
	fmt.Println(l.hardware())
	var all []result
	for _, r := range chosen {
		rounds := cmp.Or(*roundsFlag, r.rounds)
		fmt.Printf("== %s, rounds: %d\n", r.name, rounds)
		began := time.Now()
		results := r.measure(l, rounds)
		for _, result := range results {
			fmt.Println(result.details())
		}
		fmt.Printf("(%s took %v)\n\n", r.name, time.Since(began).Round(time.Second))
		all = append(all, results...)
	}
	fmt.Println(summary(all))
}

func (l *lab) hardware() string {
	cgroup := "v1"
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		cgroup = "v2"
	}
	var system unix.Utsname
	l.must(unix.Uname(&system))
	lines := []string{
		fmt.Sprintf("Hardware: %d cores of %s, %.0f GB of memory", runtime.NumCPU(),
			cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH), procBytes("/proc/meminfo", "MemTotal")/1e9),
		fmt.Sprintf("System:   Linux %s, cgroup %s, files on %s", unix.ByteSliceToString(system.Release[:]), cgroup,
			strings.TrimSpace(l.run(l.command("findmnt", "-fno", "FSTYPE", "-T", l.dir)))),
		"Load:     " + strings.Fields(l.read("/proc/loadavg"))[0] + " at the start; only an idle machine gives figures worth quoting",
	}
	for _, args := range [][]string{
		{l.binary, "version"}, {"podman", "--version"}, {"runc", "--version"}, {"nginx", "-v"}, {"git", "--version"}, {"rg", "--version"},
	} {
		version, _, _ := strings.Cut(l.run(l.command(args...)), "\n")
		lines = append(lines, "Program:  "+version)
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestChooseRows(t *testing.T) {
	if got, err := chooseRows("tree, job"); err != nil || len(got) != 2 || got[0].name != "tree" || got[1].name != "job" {
		t.Errorf("got %v, %v", got, err)
	}
	if got, _ := chooseRows(""); len(got) != len(rows) {
		t.Errorf("no names chose %d rows", len(got))
	}
	if _, err := chooseRows("job,jobs"); err == nil || !strings.Contains(err.Error(), "triage,job,") {
		t.Errorf("an unknown row gave %v", err)
	}
}
