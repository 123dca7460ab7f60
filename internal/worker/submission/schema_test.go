package submission

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"triagebox/internal/advisory"

	"github.com/google/jsonschema-go/jsonschema"
)

var update = flag.Bool("update", false, "rewrite the schemas in templates/")

// schemaOf describes t. Only what the agent writes has limits: redaction may lengthen the host's text.
func schemaOf(t reflect.Type, r rule, limits bool) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[time.Time]() {
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	}
	s := &jsonschema.Schema{Type: jsonType(t)}
	for _, value := range r.enum {
		s.Enum = append(s.Enum, value)
	}
	switch {
	case s.Type == "object":
		s.Properties, s.AdditionalProperties = map[string]*jsonschema.Schema{}, &jsonschema.Schema{Not: &jsonschema.Schema{}}
		for f := range t.Fields() {
			if limits && f.Tag.Get("host") != "" {
				continue
			}
			r := ruleOf(f)
			s.Properties[r.name] = schemaOf(f.Type, r, limits)
			if limits || f.Tag.Get("max") == "" {
				s.Properties[r.name].Description = f.Tag.Get("doc")
			}
			s.PropertyOrder = append(s.PropertyOrder, r.name)
			if r.required {
				s.Required = append(s.Required, r.name)
			}
		}
	case s.Type == "array":
		s.Items = schemaOf(t.Elem(), rule{max: r.each}, limits)
		if limits {
			s.MaxItems = &r.max
		}
	case limits && s.Type == "integer":
		s.Minimum = new(1.0)
	case limits && r.max > 0:
		s.MaxLength = &r.max
	}
	return s
}

func golden(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is out of date (%v): run go test ./internal/worker/submission -update, and read the diff", path, err)
	}
}

func TestPublishedSchemasMatchTheTypes(t *testing.T) {
	published := schemaOf(reflect.TypeFor[advisory.Advisory](), rule{}, false)
	published.Schema, published.Title = "https://json-schema.org/draft/2020-12/schema", "triagebox advisory.json"
	for name, schema := range map[string]*jsonschema.Schema{
		"advisory":   published,
		"submission": schemaOf(reflect.TypeFor[advisory.Submission](), rule{}, true),
		"evidence":   schemaOf(reflect.TypeFor[advisory.Evidence](), rule{}, true),
	} {
		data, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		golden(t, "../../../templates/"+name+".schema.json", append(data, '\n'))
	}
}
