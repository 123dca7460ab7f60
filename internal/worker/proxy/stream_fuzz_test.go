package proxy

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"triagebox/internal/secret"
	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/proxy/schema"
)

func splitEvents(r io.Reader) (events []string) {
	scanner := bufio.NewScanner(r)
	scanner.Split(new(eventSplitter).split)
	for scanner.Scan() {
		events = append(events, scanner.Text())
	}
	return events
}

// However a stream is cut into reads, it gives the same events, and never a charge of nothing or less.
func FuzzStream(f *testing.F) {
	f.Add([]byte("event: message_start\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":5}}}\r\n\r\n: ping\ndata: {\"type\":\"message_delta\",\"usage\":{\"output_tokens\":-1}}\n\n"))
	f.Add([]byte("data: {\"choices\":[{\"finish_reason\":\"stop\",\"delta\":{\"tool_calls\":[{\"function\":{\"name\":\"a\"}}]}}],\ndata: \"usage\":{\"prompt_tokens\":0,\"completion_tokens\":0}}\n\ndata: [DONE]"))
	f.Add([]byte(`data: {"type":"response.completed","response":{"usage":{"input_tokens":1,"input_tokens_details":{"cached_tokens":9},"output_tokens":1}}}`))
	f.Fuzz(func(t *testing.T, stream []byte) {
		events := splitEvents(bytes.NewReader(stream))
		if slow := splitEvents(iotest.OneByteReader(bytes.NewReader(stream))); !slices.Equal(events, slow) {
			t.Fatalf("got %q at once, and %q byte by byte", events, slow)
		}
		for _, format := range []schema.Format{schema.Messages, schema.Chat, schema.Responses} {
			r := reply{format: format}
			for _, event := range events {
				name, data := parseEvent([]byte(event))
				root, _ := new(jsontree.Tree).Parse(data)
				r.event(name, data, root)
			}
			used := r.charge(cost{input: 10, output: 10, replies: 1})
			if used.Total() <= 0 || min(used.Input, used.Output, used.CacheRead, used.CacheWrite) < 0 {
				t.Fatalf("%q costs %+v", stream, used)
			}
		}
	})
}

// An error that quotes the key stays JSON, and keeps no piece of it.
func FuzzScrubber(f *testing.F) {
	const key = "nk-Zq81/vTn4+LwE7hK2pXa90cRu"
	f.Add("bad key ", "\n", uint8(0), uint8(28))
	f.Add("\\", key[:3], uint8(4), uint8(12))
	f.Add("\n"+key[1:], "", uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, before, after string, from, length uint8) {
		piece := key[int(from)%len(key):]
		quoted, _ := json.Marshal(before + piece[:min(int(length), len(piece))] + after)
		var got string
		if err := json.Unmarshal(newScrubber(key).failure(quoted), &got); err != nil {
			t.Fatalf("%s became %s: %v", quoted, newScrubber(key).failure(quoted), err)
		}
		for i := range len(key) - secret.Wordlike + 1 {
			if bytes.Contains([]byte(got), []byte(key[i:i+secret.Wordlike])) {
				t.Fatalf("%s became %q", quoted, got)
			}
		}
	})
}
