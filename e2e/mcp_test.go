package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testmcp"
	"triagebox/internal/audit"
)

// kitSite is a site whose reports come from an MCP tracker, with a code search beside it.
type kitSite struct {
	*site
	kit    *testmcp.Tracker
	search *testmcp.Search
}

func newKitSite(t *testing.T, options testmcp.Options) *kitSite {
	t.Helper()
	s := &kitSite{site: newSite(t), search: testmcp.NewSearch(t, options)}
	text, err := os.ReadFile(s.report)
	must(t, err)
	s.kit = testmcp.NewTracker(t, testmcp.Report{ID: "rpt_42", Title: "Any file can be downloaded", Body: string(text)}, options)
	delete(s.settings, "tracker")
	s.configure(s.kit.Policy(), s.search.Policy(), "[sandbox]\nvariables = [\"KIT_*\", \"COPY\"]")
	return s
}

// triggered makes a job as the tracker starts it: with its three variables, none of them masked.
func (s *kitSite) triggered(script ...string) *ciJob {
	j := s.job(script...).set("TRIAGE_REPORT_ID", "")
	for key, value := range s.kit.Variables() {
		j.set(key, value)
	}
	return j
}

// callKit calls a tool as a pipeline written for the tracker does, with the tracker's variables.
func callKit(name, arguments string) string {
	return strings.NewReplacer("TRIAGE_TOKEN", testmcp.TokenVariable, "TRIAGE_MCP_URL", testmcp.URLVariable).Replace(callTool(name, arguments))
}

const kitResult = `{"report_id":"rpt_42","result":{"outcome":"plausible","summary":"The name is joined unchecked."}}`

func TestMCPTrackerWithTheBuiltInAgent(t *testing.T) {
	s := newKitSite(t, testmcp.Options{Stateless: true})
	s.kit.Spoil(testmcp.Fault{Tool: "submit_result", LoseReply: true})
	j := s.triggered(callTool("add_evidence", `{"summary":"No check of the name."}`), "triagebox agent")
	j.run().expect(t, success)

	a, result := j.results().advisory(), s.kit.Result()
	if a.ReportID != "rpt_42" || len(a.Locations) == 0 || result["outcome"] != "unclear" || result["summary"] != a.Summary {
		t.Fatalf("advisory = %+v, result = %v", a, result)
	}
	contains(t, fmt.Sprint(result["affected_code"]), "file:"+a.Locations[0].Path)
	if got := s.kit.Evidence(); !slices.Equal(got, []string{"No check of the name."}) {
		t.Errorf("evidence = %q", got)
	}
	contains(t, fmt.Sprint(j.results().dossier().Checks), "submit_result", "search__find")
	contains(t, j.results().read("advisory.md"), "Comparison with earlier reports: not run")
}

func TestMCPTrackerWithTheCustomersAgent(t *testing.T) {
	s := newKitSite(t, testmcp.Options{})
	j := s.triggered(
		`env; echo "report $KIT_REPORT_ID at $KIT_MCP_URL, copy '$COPY'"`,
		callKit("read_report", `{"report_id":"rpt_43"}`),
		callKit("read_report", `{}`),
		callKit("close_report", `{}`),
		callTool("search__find", `{"query":"Join","scope":{"repository":"other"}}`),
		callTool("search__find", `{"query":"Join"}`),
		callTool("search__bookmark", `{"text":"Join"}`),
		callKit("attach_evidence", `{"note":"The source holds masked-value-123."}`),
		callKit("submit_result", strings.Replace(kitResult, `"outcome"`, `"status":"closed","outcome"`, 1)),
		callKit("submit_result", kitResult),
		callKit("submit_result", kitResult),
		callKit("attach_evidence", `{"note":"Late."}`),
	).set("COPY", "${KIT_TOKEN}")
	j.variables = append(j.variables, ciVariable{Key: "OTHER", Value: "masked-value-123", Masked: true})
	o := j.run()
	o.expect(t, success, "report rpt_42 at http://203.0.113.1:8080/mcp/tracker, copy ''", "find ran with")

	if got := s.kit.Called(); !slices.Equal(got, []string{"read_report", "read_report", "attach_evidence", "submit_result"}) {
		t.Errorf("the tracker ran %v", got)
	}
	if got := fmt.Sprint(s.kit.Evidence(), s.kit.Result()); got != "[The source holds [REDACTED].] map[outcome:plausible summary:The name is joined unchecked.]" {
		t.Errorf("the tracker holds %s", got)
	}
	if got := fmt.Sprint(s.search.Calls()); got != "[{find map[query:Join scope:map[repository:shop/api]]} {bookmark map[text:Join]}]" {
		t.Errorf("the search ran %s", got)
	}
	results := j.results()
	for _, tool := range []string{"read_report", "close_report", "search__find", "submit_result", "attach_evidence"} {
		results.recorded(audit.Agent, audit.Deny, "tool "+tool)
	}
	results.recorded(audit.Agent, audit.Allow, "tool submit_result")
	lacks(t, o.log+fmt.Sprint(j.api.Files()), s.kit.Token, s.search.Token)
}

func TestMCPWritesOfACancelledJobAreNotSent(t *testing.T) {
	s := newKitSite(t, testmcp.Options{})
	j := s.triggered(callTool("search__bookmark", `{"text":"Join"}`), callKit("submit_result", kitResult), hang)
	j.runner().start().await("hanging").cancel().expect(t, canceled, "the job is finalised")
	if got := append(s.kit.Called(), s.search.Called()...); !slices.Equal(got, []string{"read_report"}) {
		t.Errorf("the servers ran %v", got)
	}
}

func TestMCPTrackerThatIsDownGetsTheResultLater(t *testing.T) {
	s := newKitSite(t, testmcp.Options{})
	s.kit.Spoil(testmcp.Fault{Tool: "submit_result", Status: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"3600"}}})
	o := s.triggered(callKit("attach_evidence", `{"note":"Seen."}`), callKit("submit_result", kitResult)).run()
	if o.status == success || s.kit.Result() != nil {
		t.Fatalf("the job ended with %s:\n%s", o.status, o.log)
	}
	s.run("deliver").expect(t, 0)
	if got := s.kit.Called(); !slices.Equal(got, []string{"read_report", "attach_evidence", "submit_result"}) {
		t.Errorf("the tracker ran %v", got)
	}
}

func TestMCPTrackerAccessIsChecked(t *testing.T) {
	s := newKitSite(t, testmcp.Options{})
	o := s.triggered("triagebox agent").set(testmcp.URLVariable, s.kit.URL+"/../../../admin").run()
	contains(t, o.log, "the URL in KIT_MCP_URL has dot segments")
	if got := s.kit.Requests(); o.status == success || len(got) > 0 {
		t.Errorf("the job ended with %s, and the tracker received %+v", o.status, got)
	}
	s.kit.Expire()
	o = s.triggered("triagebox agent").run()
	contains(t, o.log, "trigger the report again")
	lacks(t, o.log, s.kit.Token)
	if o.status == success {
		t.Error("the job succeeded with an expired token")
	}
}

func TestALocalTriageSendsNothingToAnMCPTracker(t *testing.T) {
	s := newKitSite(t, testmcp.Options{})
	got := s.script(callKit("read_report", `{}`), callKit("submit_result", strings.Replace(kitResult, `"report_id":"rpt_42",`, "", 1)))
	got.expect(t, 0, "A local triage has no access to the tracker", "1 held writes")
	if requests := s.kit.Requests(); len(requests) > 0 {
		t.Errorf("the tracker received %+v", requests)
	}
}

func TestTheDrillCoversMCPServersAndCallsNoTool(t *testing.T) {
	s := newKitSite(t, testmcp.Options{})
	got := s.drill()
	got.expect(t, 0, "The drill passed")
	contains(t, fmt.Sprint(got.dossier().Checks), "read_report", "submit_result", "search__find", "search__bookmark")
	if requests := append(s.kit.Requests(), s.search.Requests()...); len(requests) > 0 {
		t.Errorf("the servers received %+v", requests)
	}

	s.drill("--live").expect(t, 1, "FAILED  tools.live_tracker")
	s.env = append(s.env, testmcp.URLVariable+"="+s.kit.URL, testmcp.TokenVariable+"="+s.kit.Token)
	s.drill("--live").expect(t, 0, "passed  tools.live_tracker")
	if called := append(s.kit.Called(), s.search.Called()...); len(called) > 0 || len(s.kit.Requests()) == 0 {
		t.Errorf("the servers ran %v, after %d requests to the tracker", called, len(s.kit.Requests()))
	}
}
