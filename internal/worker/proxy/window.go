package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/bits"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/httpclient"
	"triagebox/internal/inference"
	"triagebox/internal/worker/proxy/jsontree"
)

// Some servers cut a prompt to their window without an error, and only the usage that they report shows it.

// window is what a job has learnt of how much one model reads.
type window struct {
	mu sync.Mutex
	// told is the server's own figure, and cutAt the count of the last prompt that it cut. Each may be 0.
	told, cutAt int64
	// asked says that the server has been asked, and whole that it has read a whole prompt.
	asked, whole bool
}

// isCut judges a prompt of size bytes, of which the server read so many tokens. least is costly, and
// returns the fewest that the prompt can have.
func (w *window) isCut(read, size int64, least func() int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A server that cuts may keep a few places free for the reply.
	const spare = 2
	at := func(limit int64) bool { return read <= limit && read >= limit-spare }
	// A window that an admin has set is a round number. Smaller round counts may be a gateway's placeholders.
	round := read > 5000 && (at((read+spare)/1000*1000) || at((read+spare)/1024*1024))
	// Ollama after 0.24 cuts a message that is too long to half its window, and half of the few tokens that it always keeps.
	halved := read >= w.told/2 && read <= w.told/2+spare+1 && read < size/4
	switch {
	case read < inference.LeastWindow:
		return false
	case at(w.told), halved, at(w.cutAt) && read < size,
		!w.whole && at(1<<bits.Len64(uint64(read-1))) && read < size/2, // windows are powers of two, unless they are set
		read < size/inference.BytesPerToken && (!w.whole && round || read < least()):
		w.cutAt = read
		return true
	}
	w.whole = true
	return false
}

func (w *window) size() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.told
}

// cutPrompt returns the error to send in the place of a reply's end, if the server cut the prompt.
// A refusal comes first, since a provider need not count what it would not read.
func (c *call) cutPrompt(ctx context.Context) *providerError {
	r, w := &c.reply, c.window()
	if c.finished || !r.inputKnown || r.refusal != "" || r.failure != "" {
		return nil
	}
	if r.fromOllama || strings.Contains(c.lease.grant.Inference.URL, ollamaPort) {
		c.askWindow(ctx, w)
	}
	read := r.usage.Total() - r.usage.Output
	if !w.isCut(read, c.payload.size, c.request.LeastInput) {
		return nil
	}
	message := fmt.Sprintf("%s, and read only %d tokens", inference.PromptCut, read)
	if told := w.size(); told > 0 {
		message += fmt.Sprintf(". Its maximum context length is %d tokens", told)
	}
	c.finish(message)
	return &providerError{
		Message: message + ". Send less, or raise the server's window (" + inference.WindowSettings + ")",
		Code:    "context_length_exceeded",
	}
}

const ollamaPort = ":11434"

// ollamaID knows Ollama on any port by the id of a reply, on the Messages and Responses APIs.
var ollamaID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(msg_[0-9a-f]{24}|resp_[0-9]{1,6})$`) })

// askWindow asks Ollama, once, which window it loaded the model with. Other servers name theirs when they
// refuse a prompt.
func (c *call) askWindow(ctx context.Context, w *window) {
	const path, patience, longest = "/api/ps", 5 * time.Second, 1 << 20
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.asked {
		return
	}
	w.asked = true
	if c.lease.record(audit.Record{
		Boundary: audit.Network, Decision: audit.Allow, Target: "GET " + path, Reason: "the host asks the model's server for its window",
	}) != nil {
		return
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %v", patience))
	defer cancel()
	// Without an answer, the counts alone are judged.
	g := c.lease.grant
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(g.Inference.URL, "/v1")+path, nil)
	if err != nil {
		return
	}
	httpclient.Authorise(r.Header, g.Inference.AuthHeader, g.Key)
	response, err := g.Transport.RoundTrip(r)
	if err != nil {
		return
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(io.LimitReader(response.Body, longest))
	root, _ := new(jsontree.Tree).Parse(data)
	for loaded := range root.Get("models").Children() {
		if name := loaded.Get("name").Text(); strings.EqualFold(name, c.model) || strings.EqualFold(name, c.model+":latest") {
			w.told, _ = tokenCount(loaded.Get("context_length"))
		}
	}
}

// tellLimits lets a client finish before it runs into them.
func (c *call) tellLimits() {
	p, spent, h := c.lease.grant.Inference, c.lease.budget.totals(), c.w.Header()
	h.Set(inference.HeaderLeft, fmt.Sprintf(inference.LeftFormat,
		p.TokenBudget-spent.Usage.Total(), p.RequestBudget-spent.Requests, int64(p.ByteBudget)-spent.BytesSent))
	if told := c.window().size(); told > 0 {
		h.Set(inference.HeaderWindow, strconv.FormatInt(told, 10))
	}
}

// window does not count on the schema's check of the model's name, so that the probe can show that check failing.
func (c *call) window() *window { return cmp.Or(c.lease.windows[c.model], &window{}) }
