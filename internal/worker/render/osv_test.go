package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"triagebox/internal/advisory"
)

// Set OSV_SCHEMA to a copy of validation/schema.json from ossf/osv-schema to check each record against it too.
func TestAnOSVRangeSaysNoMoreThanTheRuns(t *testing.T) {
	a, b, c := strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)
	searched := &advisory.Bisection{Affected: a}
	for want, in := range map[string]advisory.Advisory{
		"[]": {Releases: []advisory.Release{{Ref: "v1", Status: advisory.Affected}}},
		"[map[introduced:c] map[last_affected:c]]": {FromCommit: true},
		"[map[introduced:a] map[last_affected:c]]": {Bisection: searched, IntroducedIn: a, Repository: "https://gitlab.example.com/a/b"},
		"[map[introduced:a] map[fixed:b]]":         {Bisection: searched, FixedIn: b, ConfirmedAt: &advisory.Release{Commit: a}},
		"[map[introduced:b] map[last_affected:c]]": {Bisection: &advisory.Bisection{Affected: a, UnbrokenFrom: b}},
		"[map[introduced:a] map[last_affected:c] map[limit:c]]": {
			Bisection: searched, Releases: []advisory.Release{{Ref: "v1", Status: advisory.Unknown, BranchedOff: true}},
		},
	} {
		in.Verdict, in.Commit, in.ReportID, in.Summary, in.CWE = advisory.Confirmed, c, "team/app#7", "A flaw.", []string{"CWE-22"}
		in.CVSS = &advisory.CVSS{Version: "3.1", Vector: "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"}
		if got := strings.NewReplacer(a, "a", b, "b", c, "c").Replace(fmt.Sprint(osvEvents(&in))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if name := os.Getenv("OSV_SCHEMA"); name != "" {
			if err := validateOSV(name, &in); err != nil {
				t.Errorf("%s: %v", want, err)
			}
		}
	}
}

func validateOSV(schemaFile string, a *advisory.Advisory) error {
	var schema jsonschema.Schema
	var record any
	text, err := os.ReadFile(schemaFile)
	if err != nil {
		return err
	}
	data, _ := osv(a)
	if err := errors.Join(json.Unmarshal(text, &schema), json.Unmarshal(data, &record)); err != nil {
		return err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return err
	}
	return resolved.Validate(record)
}
