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
	run               func(ctx context.Context, arguments json.RawMessage) (result, error)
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

// local makes a tool of a function that returns text. See newTool.
func local[T any](name, description, properties, required string, run func(context.Context, T) (string, error)) tool {
	return newTool(name, description, properties, required, func(ctx context.Context, arguments T) (result, error) {
		out, err := run(ctx, arguments)
		return result{text: out}, err
	})
}

// newTool makes a tool of a function whose arguments are a struct. A misspelt argument is an error,
// because ignoring it would answer another question than the model asked.
func newTool[T any](name, description, properties, required string, run func(context.Context, T) (result, error)) tool {
	schema := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s],"additionalProperties":false}`, properties, required)
	return tool{name, description, json.RawMessage(schema), func(ctx context.Context, raw json.RawMessage) (result, error) {
		var arguments T
		if err := strict.Unmarshal(raw, &arguments, strict.RejectUnknownMembers(true)); err != nil {
			return result{}, fmt.Errorf("the arguments don't fit the tool's schema, %s: %w", schema, err)
		}
		return run(ctx, arguments)
	}}
}

// readingTools change nothing, so the second look has them too.
func (c config) readingTools() []tool {
	const path = `"path":{"type":"string","description":"From the root of the pristine source, or absolute, as in /work/NAME or a dependency's path."}`
	const glob = `"glob":{"type":"string","description":"Only files that match, as in *.go or api/**/*.py."}`
	return []tool{
		local("list_files", "Lists a directory, by default the source's root. With a glob, finds files at any depth.",
			path+","+glob, "", c.listFiles),
		local("search", "Finds lines that match a regular expression (RE2; start it with (?i) to ignore case) in a file or directory, by default the whole source.",
			`"pattern":{"type":"string"},`+path+","+glob+`,"start_line":{"type":"integer","description":"Skip the lines before this one."}`, `"pattern"`, c.search),
		local("find_symbol", "Finds where a function or type is defined, and the functions that call or use it. It matches by name, in any language.",
			`"name":{"type":"string"},`+path+","+glob, `"name"`, c.findSymbol),
		local("read_file", fmt.Sprintf("Reads up to %d numbered lines of a text file.", maxReadLines),
			path+`,"start_line":{"type":"integer"},"end_line":{"type":"integer"}`, `"path"`, c.readFile),
	}
}

func (c config) localTools() []tool {
	const path = `"path":{"type":"string","description":"From /work."}`
	return append(c.readingTools(),
		local("write_file", "Creates or replaces a file in /work.", path+`,"content":{"type":"string"}`, `"path","content"`, c.writeFile),
		local("edit_file", "Replaces text that occurs exactly once in a file in /work.",
			path+`,"old_text":{"type":"string","description":"Exactly as in the file, without line numbers."},"new_text":{"type":"string"}`,
			`"path","old_text","new_text"`, c.editFile),
		local("run_command", "Runs a shell command in /work, with no network. Each starts a new shell. A process sent to the background lives on if its output is redirected.",
			`"command":{"type":"string"},"timeout_seconds":{"type":"integer","description":"120 unless set; at most 900."}`, `"command"`, c.runCommand))
}
