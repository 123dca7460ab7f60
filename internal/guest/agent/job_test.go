package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"triagebox/e2e/testmodel"
	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/httpclient"
	"triagebox/internal/inside"
	"triagebox/internal/report"
	"triagebox/internal/secret"
	"triagebox/internal/testenv"
	"triagebox/internal/upstream"
	"triagebox/internal/worker/parse"
	"triagebox/internal/worker/proxy"
	"triagebox/internal/worker/submission"
	"triagebox/internal/worker/tools"
	"triagebox/internal/worker/workermsg"
)

const (
	project = "../../../examples/notes-server"
	dismiss = `{"verdict":"not_applicable","confidence":"high","summary":"It is escaped."}`
)

// job is the agent's surroundings without the sandbox: the real proxy, tools and receiver on loopback.
type job struct {
	// api is empty for no model. policy follows the [inference] table, and env overrides the host's variables.
	api, policy string
	env         map[string]string
	report      string
	source      string
	// agent holds more keys of the [agent] table.
	agent, fallback string
	// opinions are the turns of the second look.
	turns, opinions []testmodel.Turn
	ollamaWindow    int

	variables       []string
	model           *testmodel.Server
	receiver        *submission.Receiver
	log, transcript bytes.Buffer
	mu              sync.Mutex
	records         []audit.Record
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachAPI(t *testing.T, test func(t *testing.T, api string)) {
	for _, api := range []string{apiAnthropic, apiOpenAI, inside.Responses} {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

func (j *job) provider() string { return strings.Replace(j.api, inside.Responses, apiOpenAI, 1) }

func (j *job) record(r audit.Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.records = append(j.records, r)
	return nil
}

func (j *job) grant(t testing.TB) proxy.Grant {
	if j.report == "" {
		j.report = "../../../examples/reports/path-traversal.md"
	}
	if j.source == "" {
		j.source = project
	}
	raw, err := report.ReadFile(j.report)
	must(t, err)
	parsed, _, err := parse.Parse(raw)
	must(t, err)
	data, err := json.Marshal(parsed)
	must(t, err)
	j.model, j.receiver = testmodel.Start(t, j.turns...), submission.NewReceiver(os.DirFS(j.source), parsed.ID)
	j.model.SecondLook(j.opinions...)
	j.model.PoseAsOllama(j.ollamaWindow)
	grant := proxy.Grant{Token: secret.NewToken(), Expires: time.Now().Add(time.Hour), Audit: j.record}
	config := tools.Config{ReportID: parsed.ID, Report: data, Receiver: j.receiver, Audit: j.record}
	if j.api != "" {
		table := j.model.Policy(j.provider()) + j.policy + fmt.Sprintf("\n[agent]\nfallback_model = %q\n", j.fallback) + j.agent
		if j.fallback != "" {
			table = strings.Replace(table, `"]`, `", "`+j.fallback+`"]`, 1)
		}
		if j.api == inside.Responses {
			table += "openai_api = 'responses'"
		}
		p := testenv.Policy(t, "version = 1\n"+table)
		grant.Transcript = func(line []byte) error { j.transcript.Write(line); return nil }
		grant.Inference, grant.Key, j.variables = p.Inference, "dummy-model-key", p.AgentVariables(p.OwnProject())
		grant.Transport, err = httpclient.Transport(upstream.Settings{})
		must(t, err)
		config.Servers, err = workermsg.LoadServers(p)
		must(t, err)
	}
	gate, err := tools.New(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { gate.Close() })
	grant.MCP = gate
	return grant
}

func (j *job) run(t testing.TB) error {
	grant := j.grant(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := proxy.New(j.record)
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	lease, err := server.Open(grant)
	must(t, err)
	defer lease.Revoke()

	base := "http://" + listener.Addr().String()
	env := map[string]string{
		inside.EnvToken: grant.Token, inside.EnvMCPURL: base + inside.MCPPath, inside.EnvAPI: j.provider(), inside.EnvModel: testmodel.Name,
		"ANTHROPIC_BASE_URL": base, "ANTHROPIC_AUTH_TOKEN": grant.Token, "OPENAI_BASE_URL": base + "/v1", "OPENAI_API_KEY": grant.Token,
	}
	if grant.Inference != nil {
		for _, variable := range j.variables {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
	}
	c, err := configure(func(name string) string {
		if value, ok := j.env[name]; ok {
			return value
		}
		return env[name]
	})
	must(t, err)
	c.source, c.work, c.backoff = j.source, t.TempDir(), time.Microsecond
	must(t, os.CopyFS(c.work, os.DirFS(c.source)))
	return run(t.Context(), c, &j.log)
}

// submitted runs the job, and returns what the receiver accepted.
func (j *job) submitted(t testing.TB) advisory.Submission {
	t.Helper()
	if err := j.run(t); err != nil || j.receiver.Accepted() == nil {
		t.Fatalf("nothing was submitted: %v\n%s", err, &j.log)
	}
	return j.receiver.Accepted().Submission
}

func (j *job) denied() []audit.Record {
	return slices.DeleteFunc(slices.Clone(j.records), func(r audit.Record) bool { return r.Decision == audit.Allow })
}

func (j *job) secondLooks() []testmodel.Request {
	return slices.DeleteFunc(j.model.Requests(), func(r testmodel.Request) bool { return !r.IsSecondLook() })
}

// lastRequest is that of the first conversation.
func (j *job) lastRequest() testmodel.Request {
	all := slices.DeleteFunc(j.model.Requests(), testmodel.Request.IsSecondLook)
	return all[len(all)-1]
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.600s", part, text)
		}
	}
}
