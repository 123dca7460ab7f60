package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	strict "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const maxResultSize = 24 << 10

type tool struct {
	name, description string
	schema            json.RawMessage
	run               func(ctx context.Context, arguments json.RawMessage) (string, error)
}

// newCall takes a tool call as the model wrote it.
func newCall(id, name, arguments string) call {
	c := call{id: id, name: toolName(name), arguments: json.RawMessage("{}")}
	var inner string
	if json.Unmarshal([]byte(arguments), &inner) == nil {
		arguments = inner // some models encode their arguments twice
	}
	if strings.TrimSpace(arguments) == "" {
		return c
	}
	// As strict as the gate, which would refuse every later request that held a repeated key.
	var object map[string]jsontext.Value
	if err := strict.Unmarshal([]byte(arguments), &object); err != nil || object == nil {
		c.fault = fmt.Sprintf("the arguments are not one JSON object (%v), so the call was not made; send it again", err)
		return c
	}
	c.arguments = json.RawMessage(arguments)
	return c
}

// toolName keeps to the names that providers take. Models invent others, such as multi_tool_use.parallel,
// and one in the history would have every later request refused.
func toolName(written string) string {
	const longest = 64
	name := strings.Map(func(r rune) rune {
		if r == '-' || r < utf8.RuneSelf && unicode.In(r, unicode.Letter, unicode.Digit) {
			return r
		}
		return '_'
	}, cmp.Or(strings.TrimSpace(written), "unnamed"))
	return name[:min(len(name), longest)]
}

// local makes a tool of a function whose arguments are a struct. A misspelt argument is an error,
// because ignoring it would answer another question than the model asked.
func local[T any](name, description, properties, required string, run func(context.Context, T) (string, error)) tool {
	schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`, properties, required)
	return tool{name, description, json.RawMessage(schema), func(ctx context.Context, raw json.RawMessage) (string, error) {
		var arguments T
		if err := strict.Unmarshal(raw, &arguments, strict.RejectUnknownMembers(true)); err != nil {
			return "", fmt.Errorf("the arguments don't fit the tool's schema, %s: %w", schema, err)
		}
		return run(ctx, arguments)
	}}
}

func (c config) localTools() []tool {
	const path = `"path":{"type":"string","description":"From the root of the pristine source, or absolute, as in /work/NAME."}`
	const glob = `"glob":{"type":"string","description":"Only files that match, as in *.go or api/**/*.py."}`
	return []tool{
		local("list_files", "Lists a directory, by default the source's root. With a glob, finds files at any depth.",
			path+","+glob, "", c.listFiles),
		local("search", "Finds lines that match a regular expression (RE2; start it with (?i) to ignore case) in a file or directory, by default the whole source.",
			`"pattern":{"type":"string"},`+path+","+glob, `"pattern"`, c.search),
		local("read_file", fmt.Sprintf("Reads up to %d numbered lines of a text file.", maxReadLines),
			path+`,"start_line":{"type":"integer"},"end_line":{"type":"integer"}`, `"path"`, c.readFile),
		local("run_command", "Runs a shell command in /work, with no network. Each starts a new shell. A process sent to the background lives on if its output is redirected.",
			`"command":{"type":"string"},"timeout_seconds":{"type":"integer","description":"120 unless set; at most 900."}`, `"command"`, c.runCommand),
	}
}
