package tools

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"triagebox/internal/confine"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/trackers"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"triagebox/e2e/testmcp"
	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/testenv"
	"triagebox/internal/worker/submission"
	"triagebox/internal/worker/workermsg"
)

const (
	reportJSON = `{"version":1,"id":"42","title":"Traversal","body":"Open takes any path."}`
	minimal    = `{"verdict":"likely","confidence":"low","summary":"Open joins the name unchecked."}`
	kitResult  = `{"report_id":"42","result":{"outcome":"plausible","summary":"Open is unsafe."}}`

	own = inside.MCPPath
	kit = inside.TrackerMCPPath
)

// fixture is a gate in front of a tracker and a code search.
type fixture struct {
	*testing.T
	handler  *Handler
	url      string
	receiver *submission.Receiver
	tracker  *testmcp.Tracker
	search   *testmcp.Search

	mu       sync.Mutex
	records  []audit.Record
	diskFull bool
}

type setup struct {
	testmcp.Options
	probe bool
	// moreTools is appended to the search's table.
	moreTools string
}

func start(t *testing.T, s setup) *fixture {
	t.Helper()
	f := &fixture{
		T: t, receiver: submission.NewReceiver(fstest.MapFS{}, "42"), search: testmcp.NewSearch(t, s.Options),
		tracker: testmcp.NewTracker(t, testmcp.Report{ID: "42", Title: "Traversal", Body: "Open takes any path."}, s.Options),
	}
	p := testenv.Policy(t, f.tracker.Policy()+f.search.Policy()+s.moreTools)
	servers, err := workermsg.LoadServers(p)
	f.must(err)
	f.handler, err = New(t.Context(), Config{
		ReportID: "42", Report: []byte(reportJSON), Receiver: f.receiver, Audit: f.record,
		Tracker: &workermsg.TrackerTools{Tools: p.Tracker.Tools}, Relay: f.relay(p), Servers: servers, Probe: s.probe,
	})
	f.must(err)
	server := httptest.NewServer(f.handler)
	t.Cleanup(func() {
		f.handler.Close()
		server.Close()
	})
	f.url = server.URL
	return f
}

// relay reaches the tracker as a job does, through a courier.
func (f *fixture) relay(p *policy.Policy) mcpclient.Reader {
	ours, theirs, err := confine.SocketPair()
	f.must(err)
	f.Cleanup(func() { ours.Close() })
	access := tracker.Access{URL: f.tracker.URL, Token: f.tracker.Token}
	f.must(trackers.Open(p, trackers.Job{Access: access}).Relay(f.Context(), theirs, "42"))
	return mcpclient.NewRelay(ours)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) record(r audit.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.diskFull {
		return errors.New("disk full")
	}
	if r.Decision == audit.Deny || r.Target != "mcp tools/list" {
		f.records = append(f.records, r)
	}
	return nil
}

// take returns the records since the last call, except those of the host's own listing.
func (f *fixture) take() []audit.Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	records := f.records
	f.records = nil
	return records
}

func (f *fixture) wantRecord(want string) audit.Record {
	f.Helper()
	records := f.take()
	if len(records) != 1 || fmt.Sprint(records[0].Boundary, " ", records[0].Decision, " ", records[0].Target) != want {
		f.Fatalf("records = %+v, want one: %s", records, want)
	}
	return records[0]
}

// post takes headers as name, value pairs.
func (f *fixture) post(route, body string, headers ...string) (status int, reply string) {
	f.Helper()
	req, err := http.NewRequestWithContext(f.Context(), http.MethodPost, f.url+route, strings.NewReader(body))
	f.must(err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	f.must(err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	f.must(err)
	return resp.StatusCode, string(data)
}

func callBody(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
}

// call checks that a call gets one record, such as "tools deny", and a reply that agrees and holds the text.
func (f *fixture) call(route, tool, arguments, record, text string) {
	f.Helper()
	_, reply := f.post(route, callBody(tool, arguments))
	failed := strings.Contains(reply, `"isError":true`) || strings.Contains(reply, `"error":`)
	if failed != strings.HasSuffix(record, "deny") || !strings.Contains(reply, text) {
		f.Fatalf("%s %.200s: reply = %.500s, want %s with %q", tool, arguments, reply, record, text)
	}
	f.wantRecord(record + " tool " + tool)
}

func (f *fixture) connect(route, revision string, options *mcp.ClientOptions) *mcp.ClientSession {
	f.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, options)
	session, err := client.Connect(f.Context(), &mcp.StreamableClientTransport{Endpoint: f.url + route}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	f.must(err)
	f.Cleanup(func() { _ = session.Close() })
	return session
}
