package agent

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"triagebox/internal/inference"
)

// smallWindow says that even the shortest prompt did not fit. It holds the server's or the gate's words.
type smallWindow struct{ error }

func (e smallWindow) Error() string {
	return fmt.Sprintf("the model's window is too small for a triage: %s. The last error was %v", raiseWindow, e.error)
}

const raiseWindow = "give the server a window of 32000 tokens or more (" + inference.WindowSettings + "), and set agent.context_window to it"

// askWithinWindow sends less for as long as the prompt is refused as too long, or cut.
func (s *session) askWithinWindow(ctx context.Context) (*reply, error) {
	const mostTries = 8
	for tries := 1; ; tries++ {
		if s.talk.mayExceed(s.toldWindow()) {
			s.say("Shortened the conversation, so that the server can't cut it.")
			s.talk.fold()
		}
		r, err := s.askOnce(ctx)
		if err == nil {
			if s.narrow(s.toldWindow()); s.talk.mayExceed(s.toldWindow()) {
				continue // the window came only with this reply
			}
			return r, nil
		}
		if classify(err) != overWindow {
			return nil, err
		}
		before := s.talk.used()
		if s.narrow(windowIn(err)) {
			s.talk.fold()
		} else if tries >= mostTries || !s.talk.shrink(2) {
			return nil, smallWindow{err}
		}
		if s.talk.used() < before {
			s.say("The model's window is smaller than agent.context_window says. Sending less.")
		}
	}
}

// toldWindow is the window that the gate has learnt from the server, or 0.
func (t *triage) toldWindow() int {
	n, _ := strconv.Atoi(t.replies.header.Get(inference.HeaderWindow))
	return n
}

// narrow takes the server's own figure for its window, and says whether that is news.
func (s *session) narrow(window int) bool {
	if window < inference.LeastWindow || window >= s.window {
		return false
	}
	s.say("The server's window is %d tokens, and not the %d of agent.context_window.", window, s.window)
	s.window = window
	s.talk.window = min(s.talk.window, window-s.maxOutput())
	return true
}

// checkWhole finds the cuts that the gate can't, since it takes the conversation to see them: Ollama drops
// the oldest message, which holds the report and may be short, and keeps the rest.
func (s *session) checkWhole(r *reply) error {
	c, told := s.talk, s.toldWindow()
	message := fmt.Sprintf("%s, and read only %d tokens", inference.PromptCut, r.input)
	if told > 0 {
		message += fmt.Sprintf(". Its maximum context length is %d tokens", told)
	}
	outgrown := told > 0 && c.counted.tokens > 0 && c.tokens() > told
	if outgrown || r.input >= inference.LeastWindow && r.input < c.leastTokens() && r.input < int64(c.size()) &&
		(r.input != c.counted.tokens || r.input < int64(c.size()/3)) { // a gateway may report one figure for every prompt
		return &serverError{status: http.StatusBadRequest, message: message}
	}
	return nil
}

// count is the provider's figure for the prompt when it had so many exchanges.
type count struct {
	tokens    int64
	exchanges int
}

// mayExceed reports whether the prompt would be over the window if each byte since the last count were a
// token. No count shows that a short report was dropped from before dense output, so such a prompt is not sent.
func (c *conversation) mayExceed(window int) bool {
	most := int(c.counted.tokens)
	for _, e := range c.history[c.counted.exchanges:] {
		most += e.size()
	}
	return window > 0 && c.counted.tokens > 0 && most > window
}

// leastTokens is the fewest that the prompt can have, going by the last count, or 0 if there is none.
func (c *conversation) leastTokens() int64 {
	if c.counted.tokens == 0 {
		return 0
	}
	least := c.counted.tokens * 97 / 100 // servers behind one gateway count a little differently
	for i, e := range c.history {
		if i < c.counted.exchanges {
			if len(e.thoughts)+len(e.details) > 0 || len(e.calls) > 0 && e.calls[0].extra != nil {
				least -= e.output // a server may leave out old reasoning
			}
			continue
		}
		least += inference.LeastTokens(e.text)
		for _, result := range e.results {
			least += inference.LeastTokens(result.text)
		}
	}
	return least
}

// shortOfBudget reports whether the job's budgets will pay for only a few more calls: enough to submit, to
// mend once, and for a short second look.
func (s *session) shortOfBudget(e exchange) bool {
	var tokens, requests, bytes int64
	if n, _ := fmt.Sscanf(s.replies.header.Get(inference.HeaderLeft), inference.LeftFormat, &tokens, &requests, &bytes); n < 3 {
		return false
	}
	// The gate reserves a token for each byte, and charges all of that if the provider reports no usage.
	size := int64(s.talk.size()+e.size()) * 11 / 10
	perCall := int64(float64(size)*s.talk.tokensPerByte) + e.output
	if e.input == 0 {
		perCall = size + int64(s.maxOutput())
	}
	perCall = max(perCall, e.input+e.output)
	const calls, submission = 1 + lastTurns + 1, 4000 // the call just made is not yet in the figures
	return requests <= calls || bytes < calls*size || tokens < calls*perCall+size+submission
}
