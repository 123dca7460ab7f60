package agent

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testmodel"
	"triagebox/internal/inside"
)

const objection = "The report is about /search, and the reproducer reads a file through /notes/download."

func TestTheSecondLookCatchesAProofOfAnotherFlaw(t *testing.T) {
	draft, err := os.ReadFile("testdata/proves-another-flaw.json")
	must(t, err)
	eachAPI(t, func(t *testing.T, api string) {
		j := &job{
			api: api, report: "../../../examples/reports/false-xss.md", env: map[string]string{inside.EnvInstructions: "Our scope."},
			turns: turns{{Text: "A private thought.", Calls: submit(string(draft)).Calls}},
			opinions: turns{
				{Calls: []testmodel.Call{testmodel.Tool("read_file", `{"path":"notes/search.go"}`), testmodel.Tool(inside.ToolSubmitAdvisory, dismiss)}},
				testmodel.Use(testmodel.OpinionTool, `{"reason":"Half an answer."}`),
				testmodel.Opinion(false, objection),
			},
		}
		s := j.submitted(t)
		if s.Disagreement != objection || s.Reproducer == nil || s.Fix == "" {
			t.Errorf("got %+v", s)
		}
		last := j.secondLooks()[2]
		contains(t, last.Text, "reflected XSS in search", "name=../admin.token", "argue against it", "Our scope.")
		contains(t, fmt.Sprint(last.Results), "package notes", "there is no tool", "give both")
		if strings.Contains(last.Text, "A private thought.") || slices.Contains(last.Tools, "run_command") {
			t.Errorf("the second look is not fresh, or can do more than read: %v", last.Tools)
		}
	})
}

func TestWhatASecondLookCanChange(t *testing.T) {
	const cited = `{"verdict":"%s","confidence":"high","summary":"Mine.","locations":[{"path":"main.go","line":%d}]}`
	draft := func(verdict string, line int) turn { return submit(fmt.Sprintf(cited, verdict, line)) }
	object := turns{testmodel.Opinion(false, objection)}
	for name, c := range map[string]struct {
		job                    *job
		disagreement, question string
		looks                  int
	}{
		"agrees":           {&job{turns: turns{draft("likely", 1)}}, "", "", 1},
		"a dismissal":      {&job{turns: turns{draft("not_applicable", 1)}, opinions: object}, objection, "", 1},
		"nothing to lower": {&job{turns: turns{draft("needs_review", 1)}, opinions: object}, "", "", 0},
		"turned off":       {&job{agent: "second_look = false\n", turns: turns{draft("likely", 1)}, opinions: object}, "", "", 0},
		"no answer":        {&job{turns: turns{draft("likely", 1)}, opinions: turns{{Status: 404}}}, "", "No second look was made: status 404", 1},
		"no end": {&job{turns: turns{draft("likely", 1)}, opinions: turns{forever(testmodel.Use("list_files", nil))}},
			"", "No second look was made: the model used all its turns", inside.SecondLookTurns},
		"mended": {&job{turns: turns{draft("likely", 999), draft("likely", 1)}, opinions: object}, objection, "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			c.job.api = apiOpenAI
			s := c.job.submitted(t)
			if s.Disagreement != c.disagreement || len(c.job.secondLooks()) != c.looks {
				t.Errorf("%q after %d requests", s.Disagreement, len(c.job.secondLooks()))
			}
			contains(t, fmt.Sprint(s.OpenQuestions), c.question)
		})
	}
}

func TestAFixAndAReproducerWithoutADiff(t *testing.T) {
	j := &job{api: apiOpenAI, env: map[string]string{
		inside.EnvCommit: "abc123", inside.EnvBuild: "make all", inside.EnvTest: "make check", inside.EnvDeadline: time.Now().Add(time.Hour).Format(time.RFC3339),
	}, turns: turns{
		{Calls: []testmodel.Call{
			testmodel.Tool("write_file", `{"path":"poc.sh","content":"echo LEAKED\n"}`),
			testmodel.Tool("edit_file", `{"path":"notes/store.go","old_text":"ReadFile(filepath.Join(s.dir, name))","new_text":"ReadFile(filepath.Join(s.dir, filepath.Base(name)))"}`),
		}},
		submit(`{"verdict":"confirmed","confidence":"high","summary":"Real.","locations":[{"path":"notes/store.go","line":21}],
			"fix_files":["notes/store.go"],"reproducer":{"files":["poc.sh"],"command":"sh poc.sh","sign":"LEAKED"}}`),
	}}
	s := j.submitted(t)
	contains(t, s.Fix, "--- a/notes/store.go", "+\treturn os.ReadFile(filepath.Join(s.dir, filepath.Base(name)))")
	contains(t, fmt.Sprint(s.Reproducer), "{poc.sh echo LEAKED\n}")
	contains(t, j.secondLooks()[0].Text, "filepath.Base(name)", "echo LEAKED")
	first := j.model.Requests()[0]
	contains(t, first.Text, "commit abc123", "`make all`", "`make check`", "may take 5m", "at most 60 turns", "You have about", "the image has: go,")
	contains(t, string(first.Body), `"fix_files"`)
}
