package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testmcp"
	"triagebox/internal/advisory"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/trackers"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/parse"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("error = %v, want %q", err, want)
	}
}

func newKit(t *testing.T, options testmcp.Options) *testmcp.Tracker {
	return testmcp.NewTracker(t, testmcp.Report{ID: "42", Title: "Traversal", Body: "Open takes any path."}, options)
}

// open takes edits to the tracker's policy as old, new pairs.
func open(t *testing.T, kit *testmcp.Tracker, edits ...string) *Tracker {
	t.Helper()
	u, err := trackers.Load(testenv.Policy(t, strings.NewReplacer(edits...).Replace(kit.Policy())), tracker.Access{URL: kit.URL, Token: kit.Token + "\n"})
	must(t, err)
	tr, err := New(u)
	must(t, err)
	return tr
}

func delivery(t *testing.T) *tracker.Delivery {
	where := []advisory.Location{{Path: "files.go", Line: 7, Note: "joins the name"}, {Path: "main.go", Line: 3}}
	data, err := (&advisory.Advisory{
		ReportID: "42", Verdict: advisory.Likely, Summary: "Open is unsafe.", Locations: where,
		Evidence: []advisory.Evidence{{Summary: "No check.", Locations: where[:1]}, {Summary: "It ran.", Output: "root:x"}},
	}).JSON()
	must(t, err)
	return &tracker.Delivery{Job: "job-1", ReportID: "42", Advisory: data, Markdown: "# Likely"}
}

// throughOutbox returns the delivery as a later process would read it.
func throughOutbox(t *testing.T, d *tracker.Delivery) (stored *tracker.Delivery) {
	data, err := json.MarshalIndent(d, "", " ")
	must(t, errors.Join(err, json.Unmarshal(data, &stored)))
	return stored
}

func TestURLMustMatchThePolicy(t *testing.T) {
	config := testenv.Policy(t, newKit(t, testmcp.Options{}).Policy()).Tracker.MCPTracker
	config.URL, config.QueryParameters = "https://kit.example.test/mcp/acme", []string{"run"}
	for raw, want := range map[string]string{
		"https://kit.example.test/mcp/acme":                     "https://kit.example.test/mcp/acme",
		"HTTPS://KIT.Example.test:443/mcp/acme/7/":              "https://kit.example.test/mcp/acme/7/",
		"https://kit.example.test/mcp/%61cme/a%3Db?run=7":       "https://kit.example.test/mcp/acme/a=b?run=7",
		"http://kit.example.test/mcp/acme":                      "",
		"http://kit.example.test:443/mcp/acme":                  "",
		"https://kit.example.test:8443/mcp/acme":                "",
		"https://kit.example.test./mcp/acme":                    "",
		"https://kit.example.test.other.test/mcp/acme":          "",
		"https://[kit.example.test]/mcp/acme":                   "",
		"https://\u212ait.example.test/mcp/acme":                "",
		"https://kit.example.test@other.test/mcp/acme":          "",
		"https://SECRET@kit.example.test/mcp/acme":              "",
		`https://other.test\@kit.example.test/mcp/acme`:         "",
		"https://kit.example.test/mcp/acme#SECRET":              "",
		"https://kit.example.test/mcp/acme-other":               "",
		"https://kit.example.test/MCP/acme":                     "",
		"https://kit.example.test/mcp/acme/../other":            "",
		"https://kit.example.test/mcp/acme/%2e%2E/other":        "",
		"https://kit.example.test/mcp/acme/%252e%252e/other":    "",
		"https://kit.example.test/mcp/acme/..;/other":           "",
		"https://kit.example.test/mcp/acme/..%5cother":          "",
		"https://kit.example.test/mcp%2Facme":                   "",
		"https://kit.example.test/mcp/acme//7":                  "",
		"https://kit.example.test/mcp/acme/%00":                 "",
		"https://kit.example.test/mcp/acme?account=SECRET":      "",
		"https://kit.example.test/mcp/acme?run=1&run=2":         "",
		"https://kit.example.test/mcp/acme?run=1;account=other": "",
		"//kit.example.test/mcp/acme":                           "",
		"https:kit.example.test/mcp/acme":                       "",
	} {
		got, err := admitURL(&config, raw)
		if got != want || (err == nil) != (want != "") || strings.Contains(fmt.Sprint(err), "SECRET") {
			t.Errorf("%s = %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	kit := newKit(t, testmcp.Options{})
	for _, c := range []struct{ url, token, from, to, want string }{
		{"", kit.Token, "", "", "no variable KIT_MCP_URL"},
		{kit.URL, "", "", "", "no variable KIT_TOKEN"},
		{kit.URL, "a\r\nHost: b", "", "", "KIT_TOKEN holds characters"},
		{kit.Origin + "/admin", kit.Token, "", "", "change tracker.url"},
		{kit.URL, kit.Token, `from = "fix"`, `from = "patch"`, "maps from patch"},
		{kit.URL, kit.Token, `likely = "plausible", `, "", "doesn't translate the verdict likely"},
	} {
		_, err := New(couriermsg.Upstream{Policy: testenv.Policy(t, strings.Replace(kit.Policy(), c.from, c.to, 1)), Access: tracker.Access{URL: c.url, Token: c.token}})
		wantError(t, err, c.want)
	}
	if got := kit.Requests(); len(got) > 0 {
		t.Errorf("the tracker received %+v", got)
	}
}

func TestFetch(t *testing.T) {
	const serves = `serves = "get_report"`
	mapped := serves + `
map = [{ from = "id", to = "id" }, { from = "title", to = "title" }, { from = "description", to = "body" }]`
	for _, options := range []testmcp.Options{{}, {JSON: true}, {Stateless: true}} {
		for _, tool := range []string{serves, mapped} {
			fetched, err := open(t, newKit(t, options), serves, tool).Fetch(t.Context(), tracker.Request{ID: "42"})
			must(t, err)
			r, _, err := parse.Parse(fetched.Raw)
			must(t, err)
			if r.ID != "42" || r.Title != "Traversal" || !strings.Contains(r.Body, "any path") || strings.Contains(r.Body, "unpaid") != (tool == serves) {
				t.Errorf("%+v: report = %+v", options, r)
			}
		}
	}
	kit := newKit(t, testmcp.Options{})
	fetch := func(id string, edits ...string) error {
		_, err := open(t, kit, edits...).Fetch(t.Context(), tracker.Request{ID: id})
		return err
	}
	wantError(t, fetch("43"), "no such report")
	wantError(t, fetch("42", "submit_result", "submit"), "no tool submit: correct tracker.tools; it offers attach_evidence")
	wantError(t, fetch("42", serves, strings.Replace(mapped, "description", "text", 1)), "looks for the body")
	wantError(t, fetch("42", serves, strings.Replace(mapped, `from = "id"`, `from = "bounty"`, 1)), "don't belong together")
	kit.Expire()
	err := fetch("42")
	wantError(t, err, "trigger the report again")
	if strings.Contains(err.Error(), kit.Token) {
		t.Error("the error holds the token")
	}
}

func TestAReadIsRetried(t *testing.T) {
	kit := newKit(t, testmcp.Options{})
	kit.Spoil(testmcp.Fault{Status: http.StatusServiceUnavailable})
	var log []string
	_, err := open(t, kit).Fetch(t.Context(), tracker.Request{ID: "42", Log: func(line string) { log = append(log, line) }})
	must(t, err)
	if len(log) != 1 || !strings.Contains(log[0], "503") {
		t.Errorf("the log has %q", log)
	}
}

func TestTheRelayMakesOnlyListedReadsOfItsReport(t *testing.T) {
	kit := newKit(t, testmcp.Options{})
	ours, theirs := net.Pipe()
	defer ours.Close()
	tr := open(t, kit)
	go func() { _ = tr.Relay(t.Context(), theirs, "42") }()
	relay, read := mcpclient.NewRelay(ours), tr.config.Serving(policy.GetReport).Name

	_, err := relay.Call(t.Context(), "attach_evidence", []byte(`{"note":"x"}`))
	wantError(t, err, "lists no such read")
	result, err := relay.Call(t.Context(), read, []byte(`{"report_id":"43"}`))
	must(t, err)
	if got := kit.Called(); result.IsError || !strings.Contains(fmt.Sprint(result.Text), "any path") || !slices.Equal(got, []string{read}) {
		t.Errorf("got %+v, after calls of %v", result, got)
	}
	if tools, err := relay.Tools(t.Context()); err != nil || mcpclient.SchemaOf(tools, read) == nil {
		t.Errorf("the tools are %v (%v)", tools, err)
	}
	kit.Expire()
	_, err = relay.Call(t.Context(), read, []byte(`{}`))
	if failure, ok := errors.AsType[*mcpclient.Error](err); !ok || failure.Kind != mcpclient.Unauthorised || strings.Contains(err.Error(), kit.Token) {
		t.Errorf("got %v", err)
	}
}
