package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"triagebox/e2e/testmcp"
	"triagebox/internal/host/trackers"
	"triagebox/internal/retry"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

func TestDeliverMapsTheAdvisory(t *testing.T) {
	kit, d := newKit(t, testmcp.Options{Stateless: true}), delivery(t)
	for range 2 {
		must(t, open(t, kit).Deliver(t.Context(), d))
	}
	want := "map[affected_code:[map[file:files.go line:7] map[file:main.go line:3]] details:# Likely outcome:plausible summary:Open is unsafe.]"
	if got := fmt.Sprint(kit.Result()); got != want {
		t.Errorf("result = %s", got)
	}
	if got := kit.Evidence(); !slices.Equal(got, []string{"No check.\nfiles.go:7 joins the name", "It ran.\nroot:x"}) || len(kit.Calls()) != 3 {
		t.Errorf("evidence = %q, after %v", got, kit.Called())
	}
}

func TestACorrectedMapAppliesToTheNextAttempt(t *testing.T) {
	kit, d := newKit(t, testmcp.Options{}), delivery(t)
	wantError(t, open(t, kit, "result.details", "result.text").Deliver(t.Context(), d), "refused to take the call of submit_result")
	must(t, open(t, kit).Deliver(t.Context(), throughOutbox(t, d)))
	if got := kit.Called(); !slices.Equal(got, []string{"attach_evidence", "attach_evidence", "submit_result"}) {
		t.Errorf("called %v", got)
	}
}

func TestASeparateToolCanFinalise(t *testing.T) {
	kit := newKit(t, testmcp.Options{})
	const last = "to = \"result.details\" },\n]\n"
	tr := open(t, kit, last, last+"[[tracker.tools]]\nname = \"close_report\"\naccess = \"write\"\nfinalises = true\nreport_argument = \"report_id\"\n")
	must(t, tr.Deliver(t.Context(), delivery(t)))
	if got := kit.Called()[2:]; !slices.Equal(got, []string{"submit_result", "close_report"}) {
		t.Errorf("called %v", got)
	}
}

func TestDeliverSendsHeldCalls(t *testing.T) {
	kit, search, d := newKit(t, testmcp.Options{}), testmcp.NewSearch(t, testmcp.Options{}), delivery(t)
	d.Calls = []tracker.Call{
		{Tool: "attach_evidence", Arguments: []byte(`{"note":"The key is [REDACTED].","report_id":"43"}`)},
		{Server: "search", Tool: "bookmark", Arguments: []byte(`{"text":"Open"}`)},
		{Tool: "submit_result", Arguments: []byte(`{"result":{"outcome":"invalid","summary":"Mine."}}`)},
	}
	must(t, open(t, kit).Deliver(t.Context(), d))
	if got := kit.Evidence(); len(got) != 3 || got[0] != "The key is [REDACTED]." || kit.Result()["summary"] != "Mine." {
		t.Errorf("evidence = %q, result = %v", got, kit.Result())
	}
	u, err := trackers.Server(testenv.Policy(t, search.Policy()).MCP[0])
	must(t, err)
	send := func() error { _, err := SendCalls(t.Context(), u, d); return err }
	search.Spoil(testmcp.Fault{Status: http.StatusServiceUnavailable})
	if _, transient := errors.AsType[*retry.Transient](send()); !transient {
		t.Error("503 is not transient")
	}
	for range 2 {
		must(t, send())
	}
	d.Calls = []tracker.Call{{Server: "search", Tool: "drop_index", Arguments: []byte(`{}`)}}
	wantError(t, send(), "lists no such write")
	if got := search.Called(); !slices.Equal(got, []string{"bookmark"}) {
		t.Errorf("called %v", got)
	}
}

func TestFailedJobWritesNothing(t *testing.T) {
	kit := newKit(t, testmcp.Options{})
	must(t, open(t, kit).Deliver(t.Context(), &tracker.Delivery{ReportID: "42", Failure: "the script failed"}))
	if got := kit.Requests(); len(got) > 0 {
		t.Errorf("the tracker received %+v", got)
	}
}

func TestDeliverySurvivesFaults(t *testing.T) {
	pause := http.Header{"Retry-After": {"7"}}
	stream := http.Header{"Content-Type": {"text/event-stream"}}
	for name, c := range map[string]struct {
		fault     testmcp.Fault
		permanent string
		after     time.Duration
	}{
		"429 at once":         {fault: testmcp.Fault{Status: 429, Header: pause}, after: 7 * time.Second},
		"503 on submit":       {fault: testmcp.Fault{Tool: "submit_result", Status: 503, Header: pause}, after: 7 * time.Second},
		"500":                 {fault: testmcp.Fault{Tool: "attach_evidence", Status: 500}},
		"session gone":        {fault: testmcp.Fault{Tool: "submit_result", Status: 404}},
		"cut stream":          {fault: testmcp.Fault{Tool: "submit_result", Status: 200, Header: stream, Body: ": wait\n\n"}},
		"evidence reply lost": {fault: testmcp.Fault{Tool: "attach_evidence", LoseReply: true}},
		"submit reply lost":   {fault: testmcp.Fault{Tool: "submit_result", LoseReply: true}},
		"403":                 {fault: testmcp.Fault{Tool: "submit_result", Status: 403}, permanent: "trigger the report again"},
		"422":                 {fault: testmcp.Fault{Tool: "submit_result", Status: 422, Body: "too long"}, permanent: "too long"},
		"redirect":            {fault: testmcp.Fault{Status: 307, Header: http.Header{"Location": {"/other"}}}, permanent: "not followed"},
		"login page":          {fault: testmcp.Fault{Status: 200, Header: http.Header{"Content-Type": {"text/html"}}}, permanent: "web page"},
	} {
		t.Run(name, func(t *testing.T) {
			kit, d := newKit(t, testmcp.Options{}), delivery(t)
			kit.Spoil(c.fault)
			err := open(t, kit).Deliver(t.Context(), d)
			wantError(t, err, c.permanent)
			if transient, ok := errors.AsType[*retry.Transient](err); ok != (c.permanent == "") || ok && transient.RetryAfter != c.after {
				t.Fatalf("error = %#v", err)
			}
			if c.fault.Tool == "" && len(kit.Requests()) != 1 {
				t.Errorf("went on after the fault: %+v", kit.Requests())
			}
			must(t, open(t, kit).Deliver(t.Context(), throughOutbox(t, d)))
			if len(kit.Evidence()) != 2 || kit.Result() == nil {
				t.Errorf("evidence = %q, result = %v", kit.Evidence(), kit.Result())
			}
		})
	}
}

func TestLostReplyWithoutDuplicateErrorSaysWhatToSet(t *testing.T) {
	kit, d := newKit(t, testmcp.Options{}), delivery(t)
	kit.Spoil(testmcp.Fault{Tool: "submit_result", LoseReply: true})
	tr := open(t, kit, "duplicate_error", "# duplicate_error")
	wantError(t, tr.Deliver(t.Context(), d), "failed to take")
	wantError(t, tr.Deliver(t.Context(), d), "duplicate_error")
}
