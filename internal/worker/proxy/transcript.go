package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"sync"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/proxy/schema"
)

const (
	transcriptVersion = 1
	// maxRemembered bounds the memory of a transcript. Beyond it, a part may be written twice.
	maxRemembered = 100_000
)

// transcript writes what the model received and what it said. Each request carries the whole conversation,
// so it is cut into numbered parts: a message, a tool, a system prompt. A line holds only the parts that
// are new, and names the rest by number. docs/proxy.md describes the format.
type transcript struct {
	write func([]byte) error

	mu    sync.Mutex
	calls int
	parts int
	// The hash has a random seed and its sums are never shown, so the sandbox can't make two parts collide.
	hash maphash.Hash
	seen map[uint64]int
}

func newTranscript(write func([]byte) error) *transcript {
	return &transcript{write: write, seen: map[uint64]int{}}
}

// request writes a request before it is sent, and returns the number of its call.
func (t *transcript) request(r *schema.Request) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls++
	if t.write == nil {
		return t.calls, nil
	}
	line := fmt.Appendf(nil, `{"version":%d,"time":%q,"kind":"request","call":%d,"path":%q,"new":[`,
		transcriptVersion, time.Now().UTC().Format(time.RFC3339Nano), t.calls, r.Route.Path)
	var history []jsontree.Value
	numbers := []byte("{")
	for _, field := range r.Route.History {
		v := r.Body.Get(field)
		if !v.Present() {
			continue
		}
		history = append(history, v)
		var used []int
		for _, part := range partsOf(v) {
			number, isNew := t.number(part)
			if used = append(used, number); isNew {
				line = fmt.Appendf(comma(line), `{"part":%d,"field":%q,"value":`, number, field)
				line = append(part.Append(slices.Grow(line, len(part.Raw())+1)), '}')
			}
		}
		numbers = fmt.Appendf(comma(numbers), "%q:%q", field, ranges(used))
	}
	line = fmt.Appendf(line, `],"parts":%s},"settings":`, numbers)
	for _, v := range history {
		v.MarkVolatile()
	}
	r.Body.RenderStable(func(piece []byte) { line = append(line, piece...) })
	return t.calls, t.write(oneLine(append(line, '}')))
}

func partsOf(v jsontree.Value) []jsontree.Value {
	if v.Kind() != jsontree.Array {
		return []jsontree.Value{v}
	}
	return slices.DeleteFunc(slices.Collect(v.Children()), jsontree.Value.Removed)
}

func (t *transcript) number(part jsontree.Value) (number int, isNew bool) {
	t.hash.Reset()
	part.RenderStable(func(piece []byte) { _, _ = t.hash.Write(piece) }) // a hash can't fail
	sum := t.hash.Sum64()
	if number, ok := t.seen[sum]; ok {
		return number, false
	}
	if len(t.seen) == maxRemembered {
		clear(t.seen)
	}
	t.parts++
	t.seen[sum] = t.parts
	return t.parts, true
}

// ranges writes 1, 2, 3, 7 as "1-3,7".
func ranges(numbers []int) string {
	var out []byte
	for i, n := range numbers {
		switch {
		case i == 0:
		case n != numbers[i-1]+1:
			out = append(out, ',')
		case i+1 < len(numbers) && numbers[i+1] == n+1:
			continue
		default:
			out = append(out, '-')
		}
		out = strconv.AppendInt(out, int64(n), 10)
	}
	return string(out)
}

// comma starts the next item of an open array or object.
func comma(b []byte) []byte {
	if last := b[len(b)-1]; last == '[' || last == '{' {
		return b
	}
	return append(b, ',')
}

// oneLine blanks line breaks, which valid JSON has only between its tokens.
func oneLine(line []byte) []byte {
	for _, c := range []byte("\n\r") {
		for rest := line; ; {
			i := bytes.IndexByte(rest, c)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return line
}

// reply writes how a call ended.
func (t *transcript) reply(call int, r audit.Record, problem string, read *reply) error {
	if t.write == nil {
		return nil
	}
	line, err := json.Marshal(struct {
		Version int          `json:"version"`
		Time    time.Time    `json:"time"`
		Kind    string       `json:"kind"`
		Call    int          `json:"call"`
		Digest  string       `json:"digest"`
		Status  int          `json:"status,omitzero"`
		Problem string       `json:"problem,omitzero"`
		Refusal string       `json:"refusal,omitzero"`
		Usage   *audit.Usage `json:"usage"`
		replyContent
	}{transcriptVersion, time.Now().UTC(), "reply", call, r.Digest, r.Status, problem, read.refusal, r.Usage, read.content})
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.write(line)
}
