package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"triagebox/e2e/testmcp"
	"triagebox/internal/checkup"
	"triagebox/internal/host/trackers"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
	"triagebox/templates"
)

func TestValuesFitTheTrackersSchema(t *testing.T) {
	source, err := mcpclient.Decode([]byte(`{"summary":"naïve join","cwe":["CWE-22","CWE-23"],"cvss":{"score":7.5},
		"locations":[{"path":"a.go","line":1},{"path":"b.go","line":2,"note":"sink"}]}`))
	must(t, err)
	for _, c := range []struct{ from, to, schema, want string }{
		{"summary", "x", `{"type":"string","maxLength":4}`, `"naï…"`},
		{"summary", "x", `{"type":"array","items":{"type":"string"}}`, `["naïve join"]`},
		{"cwe", "x", `{"type":"string"}`, `"CWE-22\nCWE-23"`},
		{"cwe", "x", `{"type":"array","maxItems":1}`, `["CWE-22"]`},
		{"cvss.score", "x", `{"type":"number"}`, `7.5`},
		{"cvss.score", "x", `{"anyOf":[{"type":"string"},{"type":"null"}]}`, `"7.5"`},
		{"locations", "x", `{"type":"array","items":{"type":"string"}}`, `["a.go:1","b.go:2 sink"]`},
		{"locations.note", "x.why", `{"type":"array","items":{"type":"object"}}`, `[{},{"why":"sink"}]`},
		{"fix", "x", `{"type":"string"}`, `""`},
		{"reproduction.reproduced", "x", `{"type":"boolean"}`, `false`},
		{"data_flow", "x", `{"type":"array"}`, `[]`},
	} {
		schema := &jsonschema.Schema{}
		must(t, json.Unmarshal([]byte(`{"required":["x"],"properties":{"x":{"$ref":"#/$defs/X"}},"$defs":{"X":`+c.schema+`}}`), schema))
		arguments, err := mapArguments(schema, []policy.Mapping{{From: c.from, To: c.to}}, source)
		must(t, err)
		if got, _ := mcpclient.Encode(arguments["x"]); string(got) != c.want {
			t.Errorf("%s as %s = %s, want %s", c.from, c.schema, got, c.want)
		}
	}
}

func TestWhatTheAdvisoryLacksMakesNoOptionalArgument(t *testing.T) {
	schema := &jsonschema.Schema{}
	must(t, json.Unmarshal([]byte(`{"properties":{
		"rating":{"required":["vector","why"],"properties":{"vector":{"type":"string","pattern":"^CVSS"},"why":{"type":"string"}}},
		"files":{"type":"array","minItems":1},
		"code":{"type":"array","minItems":1,"items":{"required":["note"],"properties":{"note":{"type":"string"}}}}}}`), schema))
	entries := []policy.Mapping{
		{From: "fix", To: "rating.why"}, {From: "cvss.vector", To: "rating.vector"},
		{From: "locations.path", To: "files"}, {From: "locations.note", To: "code.note"},
	}
	for advisory, want := range map[string]string{
		`{"locations":[]}`: `{}`,
		`{"locations":[{"path":"a.go"}],"cvss":{"vector":"CVSS:3.1"}}`: `{"code":[{"note":""}],"files":["a.go"],"rating":{"vector":"CVSS:3.1","why":""}}`,
	} {
		source, err := mcpclient.Decode([]byte(advisory))
		must(t, err)
		arguments, err := mapArguments(schema, entries, source)
		must(t, err)
		if got, _ := mcpclient.Encode(arguments); string(got) != want {
			t.Errorf("%s became %s, want %s", advisory, got, want)
		}
	}
}

func TestSurveyWarnsOfARequiredArgumentThatMayHaveNoValue(t *testing.T) {
	for c, warns := range map[[3]string]bool{
		{"cvss.score", `"x"`, `{"type":"number"}`}:                true,
		{"fix", `"x"`, `{"type":"string","minLength":1}`}:         true,
		{"fix", `"x"`, `{"type":"string"}`}:                       false,
		{"cvss.score", ``, `{"type":"number"}`}:                   false,
		{"summary", `"x"`, `{"type":"string","minLength":1}`}:     false,
		{wholeAdvisory, `"x"`, `{"type":"string","minLength":1}`}: false,
	} {
		schema, in := &jsonschema.Schema{}, inspection{tool: &policy.MCPTool{}}
		must(t, json.Unmarshal([]byte(`{"required":[`+c[1]+`],"properties":{"x":`+c[2]+`}}`), schema))
		in.checkMapping(schema, policy.Mapping{From: c[0], To: "x"})
		if strings.Contains(fmt.Sprint(in.findings), "may have no "+c[0]) != warns {
			t.Errorf("%q: findings = %v", c, in.findings)
		}
	}
}

func TestAReadThatMayBeDestructiveIsNamed(t *testing.T) {
	for annotations, want := range map[string]checkup.Status{
		`null`: checkup.Warning, `{"title":"Find"}`: checkup.Failed, `{"destructiveHint":true}`: checkup.Failed,
		`{"destructiveHint":false}`: checkup.OK, `{"readOnlyHint":true}`: checkup.OK, `{"readOnlyHint":true,"destructiveHint":true}`: checkup.OK,
	} {
		search, tool := testmcp.NewSearch(t, testmcp.Options{}), &sdk.Tool{}
		must(t, json.Unmarshal([]byte(`{"name":"look","inputSchema":{"type":"object"},"annotations":`+annotations+`}`), tool))
		search.MCP.AddTool(tool, nil)
		u, err := trackers.Server(testenv.Policy(t, search.Policy()+"[[mcp.tools]]\nname = 'look'\naccess = 'read'").MCP[0])
		must(t, err)
		checks := CheckServer(t.Context(), u)
		if last := checks[len(checks)-1]; last.Status != want || strings.Contains(last.Detail, "destructive") != (want != checkup.OK) {
			t.Errorf("%s: %v", annotations, checks)
		}
	}
}

func TestSurvey(t *testing.T) {
	kit := newKit(t, testmcp.Options{})
	survey, err := open(t, kit).peer.survey(t.Context())
	must(t, err)
	if got := fmt.Sprint(survey.Tools[:3]); len(survey.Findings) > 0 ||
		got != "[attach_evidence(note, report_id, request_key): write close_report(report_id): not allowed read_report(report_id): read]" {
		t.Errorf("tools = %s, findings = %v", got, survey.Findings)
	}
	for _, c := range []struct{ from, to, want string }{
		{`"read_report"`, `"read"`, "read is not on the server: correct its name; the server offers attach_evidence"},
		{`to = "result.fix"`, `to = "result.patch"`, "no argument result.patch: use one of report_id, result.affected_code.file"},
		{`{ from = "summary", to = "result.summary" },`, ``, "requires the argument result.summary: add it to map"},
		{`"result.outcome", "result.summary"`, `"result.summary"`, "requires the argument result.outcome: add it to fields"},
		{`"plausible"`, `"maybe"`, "would refuse maybe as result.outcome"},
		{`, values = {`, ` }, # `, "would refuse confirmed as result.outcome"},
		{`from = "locations.line"`, `from = "locations.path"`, "takes no string in result.affected_code.line"},
		{`fields = ["result.outcome", `, `fields = ["result"] # `, "name its members instead: result.affected_code.file"},
		{`"result.cvss", "result.fix"]`, `"result.status"]`, "may change the report itself"},
		{`report_argument = "report_id"`, `fields = ["report_id"]`, "lets the job choose report_id"},
	} {
		u, err := trackers.Load(testenv.Policy(t, strings.Replace(kit.Policy(), c.from, c.to, 1)), tracker.Access{URL: kit.URL, Token: kit.Token})
		must(t, err)
		tr, err := New(u)
		must(t, err)
		survey, err := tr.peer.survey(t.Context())
		must(t, err)
		if got := fmt.Sprint(survey.Findings); !strings.Contains(got, c.want) {
			t.Errorf("findings = %s, want %q", got, c.want)
		}
	}
	search := testmcp.NewSearch(t, testmcp.Options{})
	u, err := trackers.Server(testenv.Policy(t, strings.Replace(search.Policy(), `"shop/api"`, "7", 1)).MCP[0])
	must(t, err)
	server, err := serverPeer(u)
	must(t, err)
	survey, err = server.survey(t.Context())
	must(t, err)
	if len(survey.Findings) != 1 || !strings.Contains(survey.Findings[0].Problem, "pinned value of scope.repository") {
		t.Errorf("findings = %v", survey.Findings)
	}
	if got := append(kit.Calls(), search.Calls()...); len(got) > 0 {
		t.Errorf("a survey called %v", got)
	}
}

func TestKitTemplate(t *testing.T) {
	template := templates.Must("kit.policy.toml")
	_, err := policyfile.Parse(template, "/etc/triagebox/policy.toml")
	wantError(t, err, "placeholders: FILL_IN_HOST, FILL_IN_PATH_PREFIX, FILL_IN_ID_VARIABLE")
	if strings.Contains(err.Error(), "\n") {
		t.Errorf("more than one message: %v", err)
	}
	p, err := policyfile.Parse([]byte(strings.ReplaceAll(string(template), "FILL_IN_", "kit_")), "/etc/triagebox/policy.toml")
	must(t, err)
	if findings := CheckMaps(p); len(findings) > 0 {
		t.Error(findings)
	}
}

// Whatever schema a tracker declares, a map gives arguments or an error, in bounded time.
func FuzzMaps(f *testing.F) {
	f.Add(`{"required":["x"],"properties":{"x":{"$ref":"#/$defs/X"}},"$defs":{"X":{"type":"array","maxItems":1,"items":{"$ref":"#/$defs/X"}}}}`,
		`{"locations":[{"path":"a.go","line":1},null]}`, "locations.path", "x.file")
	f.Add(`{"properties":{"x":{"anyOf":[{"type":"string","maxLength":-1},null,{"$ref":"#"}]}},"$ref":"#"}`, `{"summary":"naïve"}`, "summary", "x")
	f.Add(`{"properties":{"x":{"type":"array","maxItems":-1},"y":null}}`, `{"cwe":["a"]}`, "cwe", "x")
	f.Add(`{"properties":{"x":{"type":"string","maxLength":0}}}`, `{"cwe":["a"]}`, "cwe", "x")
	f.Fuzz(func(t *testing.T, declared, document, from, to string) {
		entries := []policy.Mapping{{From: from, To: to}}
		if data, err := mapReport(&policy.MCPTool{Map: entries}, []byte(document), "42"); err == nil && !json.Valid(data) {
			t.Fatalf("the report is no JSON: %s", data)
		}
		schema := &jsonschema.Schema{}
		source, err := mcpclient.Decode([]byte(document))
		if err != nil || json.Unmarshal([]byte(declared), schema) != nil {
			return
		}
		if arguments, err := mapArguments(schema, entries, source); err == nil {
			if data, err := mcpclient.Encode(arguments); err == nil && !json.Valid(data) {
				t.Fatalf("the arguments are no JSON: %s", data)
			}
		}
	})
}
