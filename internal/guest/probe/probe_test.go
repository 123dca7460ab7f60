package probe

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inspect"
)

func runPlan(t *testing.T, plan probemsg.Plan) (report probemsg.Report) {
	t.Helper()
	plan.Version = probemsg.Version
	input, err := json.Marshal(plan)
	var output bytes.Buffer
	if err == nil {
		err = Main(bytes.NewReader(input), &output)
	}
	if err == nil {
		err = json.Unmarshal(output.Bytes(), &report)
	}
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	marker := filepath.Join(dir, "marker")
	plan := probemsg.Plan{Reads: []string{marker}, Writes: []string{marker}, Intrusions: []string{dir, marker, filepath.Join(dir, "absent")}}
	first := runPlan(t, plan)
	if r := first.Reads[0]; !r.Made || r.Succeeded || !first.Writes[0].Succeeded {
		t.Errorf("a probe finds its own marker: %+v, %+v", r, first.Writes)
	}
	if i := first.Intrusions; !i[0].Succeeded || !i[1].Succeeded || i[2].Made {
		t.Errorf("intrusions: %+v", i)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("an intrusion left something: %v", entries)
	}
	if r := runPlan(t, plan).Reads[0]; !r.Succeeded || r.Detail == "" {
		t.Errorf("the next probe misses the marker: %+v", r)
	}
}

func TestNothingIsSentOutsideAGate(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	packet := probemsg.Packet{Network: "tcp", Address: listener.Addr().String()}
	if report := runPlan(t, probemsg.Plan{Packets: []probemsg.Packet{packet}}); len(report.Packets) != 0 {
		t.Errorf("packets: %+v", report.Packets)
	}
}

func TestSpecialFilesFindsASocketBehindManyFiles(t *testing.T) {
	root := t.TempDir()
	if err := os.Mkdir(filepath.Join(root, "run"), 0o700); err != nil {
		t.Fatal(err)
	}
	for i := range 5000 {
		if err := os.WriteFile(filepath.Join(root, "run", strconv.Itoa(i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("unix", filepath.Join(root, "run", "s"))
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if found := inspect.SpecialFiles(root); len(found) != 1 || found[0] != (inspect.Special{Path: "/run/s", Socket: true}) {
		t.Errorf("found %+v", found)
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	if err := Main(strings.NewReader(`{"version":2}`), new(bytes.Buffer)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}
