package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
)

type transcriptLine struct {
	Version, Call int
	Kind, Digest  string
	New           []struct {
		Part  int
		Value any
	}
	Parts          map[string]string
	Settings       map[string]any
	Text, Thinking string
	ToolCalls      []struct{ Name, Arguments string } `json:"tool_calls"`
}

func (g *gate) transcript() []transcriptLine {
	lines := make([]transcriptLine, len(g.lines))
	for i, raw := range g.lines {
		if err := json.Unmarshal(raw, &lines[i]); err != nil || bytes.ContainsAny(raw, "\r\n") || lines[i].Version != 1 {
			g.t.Fatalf("%q is not a line of a transcript: %v", raw, err)
		}
	}
	return lines
}

// rebuild makes each request's body from the transcript, as docs/proxy.md says a reader can.
func rebuild(lines []transcriptLine) (bodies []map[string]any) {
	parts := map[int]any{}
	for _, line := range lines {
		if line.Kind != "request" {
			continue
		}
		for _, part := range line.New {
			parts[part.Part] = part.Value
		}
		for field, ranges := range line.Parts {
			var list []any
			for span := range strings.SplitSeq(ranges, ",") {
				ends := strings.Split(span, "-")
				first, _ := strconv.Atoi(ends[0])
				last, _ := strconv.Atoi(ends[len(ends)-1])
				for n := first; n <= last; n++ {
					list = append(list, parts[n])
				}
			}
			line.Settings[field] = list
			if text, ok := list[0].(string); ok {
				line.Settings[field] = text
			}
		}
		bodies = append(bodies, line.Settings)
	}
	return bodies
}

func TestTheTranscriptHoldsEveryRequestWithoutRepeats(t *testing.T) {
	for a, fixed := range map[api]string{
		messages:  `"system":"word-system","tools":[{"name":"word-tool"}],"metadata":{"user_id":"device-7"}`,
		chat:      `"tools":[{"type":"function","function":{"name":"word-tool"}}],"user":"device-7"`,
		responses: `"instructions":"word-system","tools":[{"type":"function","name":"word-tool"}],"user":"device-7"`,
	} {
		g := start(t, a, "")
		field, _, _ := strings.Cut(a.prompt, ":")
		for _, history := range []string{"a", "abc", "abcde", "aXcde", "aaf"} { // it grows, is edited, and starts again
			var items []string
			for _, word := range history {
				items = append(items, fmt.Sprintf("{\r\n\"role\": \"user\",\n\"content\": \"word-%c\\n\"}", word))
			}
			g.passed(g.post(a.body(field+":["+strings.Join(items, ",")+"]", fixed)))
		}
		all := bytes.Join(g.lines, nil)
		for _, word := range []string{"tool", "a", "b", "e", "X", "f"} {
			if n := bytes.Count(all, []byte("word-"+word)); n != 1 {
				t.Errorf("%s: word-%s is there %d times", a.name, word, n)
			}
		}
		lacks(t, all, "device-7")
		bodies := rebuild(g.transcript())
		for i, received := range g.model.Requests() {
			var want map[string]any
			if must(t, json.Unmarshal(received.Body, &want)); !reflect.DeepEqual(bodies[i], want) {
				t.Errorf("%s: the transcript gives %v for %s", a.name, bodies[i], received.Body)
			}
		}
	}
}

func TestAMovingCacheMarkRepeatsNothing(t *testing.T) {
	g := start(t, messages, "")
	const mark = `"cache_control": {"type": "ephemeral"}`
	for _, block := range []string{`{"type": "text", "text": "once", ` + mark + `}`, `{` + mark + `, "type": "text", "text": "once"}`, `{"type": "text", "text": "once"}`} {
		_, received := g.passed(g.post(messages.body(userContent(block))))
		contains(t, received.Body, block)
	}
	if n := bytes.Count(bytes.Join(g.lines, nil), []byte("once")); n != 1 {
		t.Errorf("the message is there %d times", n)
	}
}

func TestTheTranscriptHoldsWhatTheModelSaid(t *testing.T) {
	eachMode(t, func(t *testing.T, a api, mode string) {
		calls := []testmodel.Call{testmodel.Tool("read", `{"path":"a"}`), testmodel.Tool("list", nil)}
		g := start(t, a, "", testmodel.Turn{Thinking: "Let me see.", Text: "Naïve\n\"code\".", Calls: calls})
		record, _ := g.passed(g.post(a.body(mode)))
		reply := g.transcript()[1]
		if got := fmt.Sprint(reply.Kind, reply.Call, reply.Thinking, reply.Text, reply.ToolCalls); reply.Digest != record.Digest ||
			got != "reply1Let me see.Naïve\n\"code\".[{read {\"path\":\"a\"}} {list {}}]" {
			t.Errorf("the line is %s", g.lines[1])
		}
	})
}
