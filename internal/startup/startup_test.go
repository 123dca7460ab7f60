package startup

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

func TestNoCommandImportsALibraryThatItSkips(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./internal/...", "./stages/...")
	list.Dir = testenv.Dir()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		imports[strings.TrimPrefix(fields[0], "triagebox/")] = fields[1:]
	}
	for _, c := range commands() {
		var imported library
		for _, name := range c.packages {
			if imports[name] == nil {
				t.Errorf("%v names %s, which is no package", c.args, name)
			}
			for _, p := range costly() {
				if slices.Contains(imports[name], p.path) {
					imported |= p.library
				}
			}
		}
		if imported != c.needs {
			t.Errorf("%v imports the libraries %06b, and its row says %06b", c.args, imported, c.needs)
		}
	}
}

func TestTheBinaryInitialisesJustWhatACommandNeeds(t *testing.T) {
	binary := testenv.Binary(t)
	for args, needs := range map[string]library{
		"--policy none cleanup": 0, "agent --help": modelSDKs | documents | schemas, "version": ^library(0), "--policy": ^library(0),
	} {
		cmd := exec.Command(binary, strings.Fields(args)...)
		cmd.Env = []string{"GODEBUG=inittrace=1"}
		trace, _ := cmd.CombinedOutput()
		for _, p := range costly() {
			if ran := strings.Contains(string(trace), "init "+p.path+" @"); ran != (needs&p.library != 0) {
				t.Errorf("triagebox %s initialised %s: %v", args, p.path, ran)
			}
		}
	}
}
