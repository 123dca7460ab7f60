package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"
)

func TestToolsBoundTheirOutput(t *testing.T) {
	c := config{source: t.TempDir(), work: t.TempDir()}
	files := map[string]string{"long.txt": strings.Repeat("needle\r\n", 1000), "wide.txt": strings.Repeat("x", 5000), "binary": "needle\x00"}
	for i := range maxListed + 1 {
		files[fmt.Sprintf("many/%03d.go", i)] = "hay\n"
	}
	must(t, os.Mkdir(filepath.Join(c.source, "many"), 0o700))
	must(t, syscall.Mkfifo(filepath.Join(c.source, "pipe"), 0o600))
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(c.source, name), []byte(data), 0o600))
	}
	for _, test := range [][3]string{
		{"list_files", `{}`, "many/\npipe"},
		{"list_files", `{"glob":"*.go"}`, "[1 more;"},
		{"list_files", `{"path":"many","glob":"many/00[12].go"}`, "many/001.go\nmany/002.go"},
		{"list_files", `{"glob":"["}`, "not a valid glob"},
		{"search", `{"pattern":"needle$"}`, "long.txt:15: needle\n[long.txt has more, from line 16]"},
		{"search", `{"pattern":"(?i)HAY"}`, "[stopped here"},
		{"search", `{"pattern":"hay","path":"many/007.go"}`, "many/007.go:1: hay"},
		{"search", `{"pattern":"hay","glob":"*.txt"}`, "No matches."},
		{"search", `{"pattern":"f("}`, "before a bracket"},
		{"search", `{"pattern":"x","path":"gone"}`, "no such file"},
		{"read_file", `{"path":"long.txt","start_line":5}`, "404\tneedle\n[lines 5 to 404 of 1000]"},
		{"read_file", `{"path":"long.txt","start_line":1001}`, "the file has 1000"},
		{"read_file", `{"path":"wide.txt"}`, "[4600 more bytes on this line]"},
		{"read_file", `{"path":"binary"}`, "not a text file"},
		{"read_file", `{"path":"pipe"}`, "not a regular file"},
		{"run_command", `{"command":"echo kept > made; seq 200000"}`, "199999\n200000\n[exit status 0]"},
		{"read_file", `{"path":"/work/made"}`, "1\tkept"},
		{"run_command", `{"command":"printf 'caf\\351' >&2"}`, "caf"},
		{"run_command", `{"command":"tail -f made | cat","timeout_seconds":1}`, "[stopped: out of time"},
	} {
		tools := c.localTools()
		out, err := tools[slices.IndexFunc(tools, func(t tool) bool { return t.name == test[0] })].run(t.Context(), []byte(test[1]))
		contains(t, fmt.Sprint(out, err), test[2])
		if len(out) > maxResultSize || !utf8.ValidString(out) {
			t.Errorf("%s %s: %d bytes", test[0], test[1], len(out))
		}
	}
}
