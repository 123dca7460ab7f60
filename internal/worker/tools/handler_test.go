package tools

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"triagebox/e2e/testmcp"
	"triagebox/internal/audit"
	"triagebox/internal/testenv"
	"triagebox/internal/toolset"
	"triagebox/internal/worker/flood"
	"triagebox/internal/worker/submission"
)

func TestOfficialClientOnEveryRevision(t *testing.T) {
	for i, revision := range revisions() {
		t.Run(revision, func(t *testing.T) {
			f := start(t, setup{Options: testmcp.Options{Stateless: i%2 == 0, JSON: i/2 == 1}})
			session := f.connect(own, revision, nil)
			if got := session.InitializeResult().ProtocolVersion; got != revision {
				t.Fatalf("negotiated %s", got)
			}
			listed, err := session.ListTools(t.Context(), nil)
			f.must(err)
			var names []string
			for _, tool := range listed.Tools {
				names = append(names, tool.Name)
			}
			if want := []string{"get_report", "add_evidence", "check_advisory", "submit_advisory", "search__bookmark", "search__find"}; !slices.Equal(names, want) {
				t.Errorf("tools = %v", names)
			}
			for _, step := range []struct {
				session                       *mcp.ClientSession
				tool, arguments, record, text string
			}{
				{session, "get_report", `{}`, "tools allow", "Open takes any path."},
				{session, "search__find", `{"query":"Open"}`, "tools allow", "repository:shop/api"},
				{f.connect(kit, revision, nil), "read_report", `{}`, "tools allow", "Traversal"},
				{session, "add_evidence", `{"summary":"No check."}`, "results allow", "recorded"},
				{session, "submit_advisory", minimal, "results allow", "finalised"},
			} {
				res, err := step.session.CallTool(t.Context(), &mcp.CallToolParams{Name: step.tool, Arguments: json.RawMessage(step.arguments)})
				f.must(err)
				if text := res.Content[0].(*mcp.TextContent).Text; res.IsError || !strings.Contains(text, step.text) {
					t.Fatalf("%s: %s", step.tool, text)
				}
				f.wantRecord(step.record + " tool " + step.tool)
			}
			if intake := f.receiver.Accepted(); intake == nil || len(intake.Evidence) != 1 {
				t.Errorf("intake = %+v", intake)
			}
		})
	}
}

func TestEnvelopeRefusals(t *testing.T) {
	find := callBody("search__find", `{"query":"x"}`)
	edit := func(from, to string) string { return strings.Replace(find, from, to, 1) }
	modern := func(more ...string) []string { return append([]string{"Mcp-Protocol-Version", stateless}, more...) }
	f := start(t, setup{})
	for name, c := range map[string]struct {
		body    string
		headers []string
		want    string
	}{
		"batch":               {" [" + find + "]", nil, "batches"},
		"two messages":        {find + find, nil, "-32600"},
		"empty":               {"", nil, "-32700"},
		"duplicate method":    {edit(`"method"`, `"method":"ping","method"`), nil, "duplicate"},
		"duplicate name":      {edit(`"name"`, `"name":"get_report","name"`), nil, "duplicate"},
		"escaped duplicate":   {edit(`"query"`, `"\u0071uery":"a","query"`), nil, "duplicate"},
		"case of method":      {edit(`"method"`, `"Method":"ping","method"`), nil, "lower case"},
		"folded params":       {edit(`"params"`, `"paramſ":{},"params"`), nil, "lower case"},
		"case of name":        {edit(`"name"`, `"Name":"search__drop_index","name"`), nil, "no parameter"},
		"invalid UTF-8":       {edit(`"x"`, "\"\xff\""), nil, "-32700"},
		"lone surrogate":      {edit(`"x"`, `"\ud800"`), nil, "-32700"},
		"deep":                {edit(`"x"`, strings.Repeat("[", maxDepth)+strings.Repeat("]", maxDepth)), nil, "deeper"},
		"many values":         {edit(`"x"`, "["+strings.Repeat("0,", maxValues)+"0]"), nil, "values"},
		"large":               {edit(`"x"`, `"`+strings.Repeat("x", maxRequestSize)+`"`), nil, "larger than 2MiB"},
		"call without id":     {edit(`"id":1,`, ""), nil, "needs an id"},
		"null id":             {edit(`"id":1`, `"id":null`), nil, "id must"},
		"old JSON-RPC":        {edit(`2.0`, `1.0`), nil, "jsonrpc must"},
		"arguments as text":   {callBody("search__find", `"{}"`), nil, "must be an object"},
		"a response":          {`{"jsonrpc":"2.0","id":1,"result":{}}`, nil, "-32600"},
		"input responses":     {edit(`"name"`, `"inputResponses":{},"name"`), nil, "no parameter"},
		"resources":           {edit("tools/call", "resources/read"), nil, "-32601"},
		"sampling":            {edit("tools/call", "sampling/createMessage"), nil, "-32601"},
		"other method header": {find, modern("Mcp-Method", "tools/list", "Mcp-Name", "search__find"), "-32020"},
		"other name header":   {find, modern("Mcp-Method", "tools/call", "Mcp-Name", "get_report"), "-32020"},
		"no name header":      {find, modern("Mcp-Method", "tools/call"), "-32020"},
		"two name headers":    {find, []string{"Mcp-Name", "search__find", "Mcp-Name", "get_report"}, "-32020"},
		"old with mismatch":   {find, []string{"Mcp-Name", "get_report"}, "-32020"},
		"unknown revision":    {find, []string{"Mcp-Protocol-Version", "2031-01-01"}, `"supported":["2026-07-28"`},
		"two revisions": {edit(`"name"`, `"_meta":{"io.modelcontextprotocol/protocolVersion":"2025-06-18"},"name"`),
			modern("Mcp-Method", "tools/call", "Mcp-Name", "search__find"), "-32020"},
	} {
		_, reply := f.post(own, c.body, c.headers...)
		if !strings.Contains(reply, `"error":`) || !strings.Contains(reply, c.want) {
			t.Errorf("%s: reply = %s, want %q", name, reply, c.want)
		}
		if records := f.take(); len(records) != 1 || records[0].Decision != audit.Deny || records[0].Boundary != audit.Tools {
			t.Errorf("%s: records = %+v", name, records)
		}
	}
	for _, route := range []string{"/mcp/", "/mcp/other", "/mcp%2Ftracker"} {
		if status, _ := f.post(route, find); status != http.StatusNotFound {
			t.Errorf("%s: status %d", route, status)
		}
		f.wantRecord("credentials deny POST " + route)
	}
	if got := f.search.Requests(); len(got) > 0 {
		t.Errorf("the server received %+v", got)
	}
	f.call(own, "search__find", `{"query":"x"}`, "tools allow", "find ran")
}

func TestOwnToolsServeOneReportOnce(t *testing.T) {
	f := start(t, setup{})
	f.call(own, "get_report", `{"report_id":"43"}`, "tools deny", "another report")
	f.call(own, "get_report", `{"Report_ID":"43"}`, "tools deny", "not declared")
	f.call(own, "get_report", `{"report_id":"42"}`, "tools allow", "Traversal")
	f.call(own, "run_shell", `{}`, "tools deny", "unknown tool")
	f.call(own, "submit_advisory", `{"report_id":"43",`+minimal[1:], "results deny", "another report")
	f.call(own, "submit_advisory", `{"status":"closed",`+minimal[1:], "results deny", "status")
	f.call(own, "submit_advisory", minimal, "results allow", "finalised")
	f.call(own, "submit_advisory", minimal, "results allow", "finalised")
	f.call(own, "add_evidence", `{"summary":"Late."}`, "results deny", "final")
	f.call(own, "search__bookmark", `{"text":"late"}`, "results deny", "final")
	f.call(kit, "submit_result", kitResult, "results deny", "final")
	if held := f.handler.Close(); len(held) > 0 {
		t.Errorf("held = %+v", held)
	}
}

func TestTrackersToolsAreHeld(t *testing.T) {
	f := start(t, setup{})
	f.call(kit, "close_report", `{}`, "tools deny", "unknown tool")
	f.call(kit, "get_report", `{}`, "tools deny", "unknown tool")
	f.call(own, "read_report", `{}`, "tools deny", "unknown tool")
	f.call(kit, "read_report", `{"report_id":"43"}`, "tools deny", "another report")
	f.call(kit, "read_report", `{"report_id":42}`, "tools allow", "Traversal")
	f.call(kit, "attach_evidence", `{"note":"No check."}`, "results allow", "Accepted")
	f.call(kit, "attach_evidence", `{"report_id":"42","request_key":"mine","note":"No check."}`, "results allow", "Accepted")
	f.call(own, "search__bookmark", `{"text":"Open"}`, "results allow", "Accepted")
	f.call(kit, "submit_result", strings.Replace(kitResult, "42", "43", 1), "results deny", "another report")
	f.call(kit, "submit_result", strings.Replace(kitResult, `"outcome"`, `"status":"closed","outcome"`, 1), "results deny", "result.status")
	f.call(kit, "submit_result", strings.Replace(kitResult, "plausible", "maybe", 1), "results deny", "would refuse")
	f.call(kit, "submit_result", kitResult, "results allow", "finalised")
	f.call(kit, "submit_result", kitResult, "results allow", "finalised")
	f.call(kit, "submit_result", strings.Replace(kitResult, "plausible", "invalid", 1), "results deny", "final")
	f.call(kit, "attach_evidence", `{"note":"No check."}`, "results deny", "final")
	f.call(own, "submit_advisory", minimal, "results deny", "final")
	f.call(kit, "read_report", `{}`, "tools allow", "Traversal")

	var held []string
	for _, call := range f.handler.Close() {
		held = append(held, call.Server+"/"+call.Tool+string(call.Arguments))
	}
	want := []string{`/attach_evidence{"note":"No check.","report_id":"42"}`, `search/bookmark{"text":"Open"}`, "/submit_result" + kitResult}
	if !slices.Equal(held, want) {
		t.Errorf("held = %q", held)
	}
	if got := append(f.tracker.Called(), f.search.Called()...); !slices.Equal(got, []string{"read_report", "read_report"}) {
		t.Errorf("the servers ran %v", got)
	}
	if intake := f.receiver.Accepted(); !intake.External || intake.Submission.Summary != "Open is unsafe." {
		t.Errorf("intake = %+v", intake)
	}
	if status, _ := f.post(own, callBody("get_report", "{}")); status != http.StatusServiceUnavailable {
		t.Errorf("after Close: status %d", status)
	}
}

func TestOnlyOneOfManySubmissionsFinalises(t *testing.T) {
	f := start(t, setup{probe: true})
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() { f.post(kit, callBody("submit_result", strings.Replace(kitResult, "unsafe", fmt.Sprint(i), 1))) })
		wg.Go(func() {
			f.post(own, callBody("submit_advisory", strings.Replace(minimal, "name", fmt.Sprint(i), 1)))
		})
	}
	wg.Wait()
	allowed := slices.DeleteFunc(f.take(), func(r audit.Record) bool { return r.Decision == audit.Deny })
	if held := f.handler.Close(); len(allowed) != 1 || (len(held) == 1) != f.receiver.Accepted().External {
		t.Errorf("allowed %+v, held %+v", allowed, held)
	}
}

func TestProbeSendsNothing(t *testing.T) {
	f := start(t, setup{probe: true})
	if _, reply := f.post(own, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`); !strings.Contains(reply, `"query"`) {
		t.Errorf("listing = %s", reply)
	}
	f.call(own, "search__find", `{"query":"x"}`, "tools allow", "probe")
	f.call(own, "search__find", `{"scope":{"repository":"other"}}`, "tools deny", "pinned")
	f.call(kit, "read_report", `{}`, "tools allow", "probe")
	f.call(kit, "submit_result", `{"report_id":"43"}`, "results deny", "another report")
	f.call(kit, "submit_result", `{}`, "results allow", "finalised")
	f.handler.Close()
	if got := append(f.tracker.Requests(), f.search.Requests()...); len(got) > 0 {
		t.Errorf("the servers received %+v", got)
	}
}

func TestFloodIsCounted(t *testing.T) {
	f := start(t, setup{probe: true})
	for i := range flood.MaxDistinct + 50 {
		f.post(own, callBody(fmt.Sprint(i, strings.Repeat("x\n", 500)), "{}"))
	}
	f.handler.Close()
	records, attempts := f.take(), int64(0)
	for _, r := range records {
		if attempts += r.Attempts(); len(r.Target) > 250 || strings.Contains(r.Target, "\n") {
			t.Fatalf("target = %q", r.Target)
		}
	}
	if len(records) != flood.MaxDistinct+1 || attempts != flood.MaxDistinct+50 {
		t.Errorf("%d records for %d attempts", len(records), attempts)
	}
}

func TestLimitsLeaveRoomToSubmit(t *testing.T) {
	f := start(t, setup{probe: true})
	for i := range maxHeldCalls {
		f.call(own, "search__bookmark", fmt.Sprintf(`{"text":"%d"}`, i), "results allow", "")
	}
	f.call(own, "search__bookmark", `{"text":"more"}`, "results deny", "finalise it now")
	for range maxCalls - maxHeldCalls - 1 {
		f.call(own, "get_report", `{}`, "tools allow", "")
	}
	f.call(own, "search__find", `{}`, "tools deny", "submit what you have")
	f.call(kit, "submit_result", kitResult, "results allow", "finalised")
}

func TestLostRecordClosesTheGate(t *testing.T) {
	f := start(t, setup{})
	f.call(own, "search__bookmark", `{"text":"x"}`, "results allow", "")
	f.mu.Lock()
	f.diskFull = true
	f.mu.Unlock()
	for range 2 {
		if status, reply := f.post(own, callBody("search__find", `{"query":"x"}`)); status != http.StatusServiceUnavailable {
			t.Errorf("reply = %d %s", status, reply)
		}
	}
	if held := f.handler.Close(); len(held)+len(f.search.Calls()) > 0 {
		t.Errorf("held %+v, called %+v", held, f.search.Calls())
	}
}

func TestCloseCutsAStalledRequest(t *testing.T) {
	f := start(t, setup{probe: true})
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	f.must(err)
	defer conn.Close()
	fmt.Fprint(conn, "POST /mcp HTTP/1.1\r\nHost: gate\r\nContent-Length: 99\r\nExpect: 100-continue\r\n\r\n")
	_, err = bufio.NewReader(conn).ReadString('\n') // the gate has begun to read the body
	f.must(err)
	f.handler.Close()
	f.wantRecord("tools deny mcp request")
}

func TestInventory(t *testing.T) {
	tracker, search := testmcp.NewTracker(t, testmcp.Report{}, testmcp.Options{}), testmcp.NewSearch(t, testmcp.Options{})
	got := fmt.Sprint(toolset.Inventory(testenv.Policy(t, tracker.Policy()+search.Policy()))[3:])
	want := "[{submit_advisory /mcp triagebox write} {read_report /mcp/tracker tracker read} {attach_evidence /mcp/tracker tracker write} " +
		"{submit_result /mcp/tracker tracker write} {search__find /mcp search read} {search__bookmark /mcp search write}]"
	if got != want {
		t.Errorf("inventory = %s", got)
	}
}

func BenchmarkNew(b *testing.B) {
	config := Config{ReportID: "42", Receiver: submission.NewReceiver(fstest.MapFS{}, "42"), Audit: func(audit.Record) error { return nil }}
	for b.Loop() {
		gate, err := New(b.Context(), config)
		if err != nil {
			b.Fatal(err)
		}
		gate.Close()
	}
}
