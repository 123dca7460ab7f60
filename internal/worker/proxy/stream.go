package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/proxy/schema"
)

var errClientLeft = errors.New("the client left")

// relayStream passes server-sent events on one by one. Only whole events pass, so that a key can't hide
// across two reads, and an error can follow whatever came last.
func (c *call) relayStream(ctx context.Context, body io.Reader) {
	c.w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	c.w.Header().Set("Cache-Control", "no-cache")
	c.w.WriteHeader(c.status)
	client := http.NewResponseController(c.w)
	events := bufio.NewScanner(flushFirst{body, client})
	events.Buffer(nil, maxReply)
	events.Split(new(eventSplitter).split)

	var tree jsontree.Tree
	for events.Scan() {
		event := c.lease.scrubber.content(events.Bytes())
		name, data := parseEvent(event)
		root, _ := tree.Parse(data) // what can't be read passes, and counts for nothing
		usageOnly := c.reply.event(name, data, root)
		if c.reply.failure != "" {
			event = c.lease.scrubber.failure(event)
		}
		if c.reply.ended {
			if cut := c.cutPrompt(ctx); cut != nil {
				event = errorEvent(c.route, http.StatusBadRequest, *cut)
			}
			c.finish(c.reply.problem())
		}
		if !usageOnly || !c.hideUsage {
			_, _ = c.w.Write(event) // the next flush reports a failure
		}
	}

	err := events.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = errReplyTooLarge
	}
	if c.finished || err == nil && c.reply.stopped {
		if cut := c.cutPrompt(ctx); cut != nil {
			_, _ = c.w.Write(errorEvent(c.route, http.StatusBadRequest, *cut))
		}
		c.finish(c.reply.problem())
		return
	}
	// An event tells an SDK, and the missing end of the body tells every other client.
	_, _ = c.w.Write(errorEvent(c.route, http.StatusBadGateway, c.abandon(ctx, "the model's stream broke off", err)))
	_ = client.Flush()
	panic(http.ErrAbortHandler)
}

func errorEvent(route *schema.Route, status int, e providerError) []byte {
	body := errorBody(route.API, status, e)
	switch route.Format {
	case schema.Chat:
		return fmt.Appendf(nil, "data: %s\n\n", body)
	case schema.Responses: // its error event has the fields at the top, but the SDKs look under "error"
		body = fmt.Appendf(nil, `{"type":"error","code":%q,"message":%q,%s`, e.Code, e.Message, body[1:])
	}
	return fmt.Appendf(nil, "event: error\ndata: %s\n\n", body)
}

// flushFirst sends what has been written before it waits for more. Events that arrive together leave together.
type flushFirst struct {
	upstream io.Reader
	client   *http.ResponseController
}

func (f flushFirst) Read(into []byte) (int, error) {
	if f.client.Flush() != nil {
		return 0, errClientLeft
	}
	return f.upstream.Read(into)
}

// eventSplitter remembers how far it has looked, so that a large event is not searched again after each read.
type eventSplitter struct{ searched int }

// split ends a token at a blank line, or after a comment that keeps the connection alive.
func (s *eventSplitter) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	for {
		i := bytes.IndexByte(data[s.searched:], '\n')
		if i < 0 {
			break
		}
		s.searched += i + 1
		event := data[:s.searched]
		line := bytes.TrimSuffix(event[:len(event)-1], []byte("\r"))
		if len(line) == 0 || line[len(line)-1] == '\n' || event[0] == ':' {
			s.searched = 0
			return len(event), event, nil
		}
	}
	s.searched = len(data)
	if atEOF && lacksOnlyBlankLine(data) {
		s.searched = 0
		return len(data), append(bytes.Clone(bytes.TrimRight(data, "\r\n")), "\n\n"...), nil
	}
	return 0, nil, nil
}

// lacksOnlyBlankLine tells the last event of a careless server from half an event, which is dropped.
func lacksOnlyBlankLine(event []byte) bool {
	_, data := parseEvent(event)
	_, err := new(jsontree.Tree).Parse(data)
	return err == nil || isDone(data)
}

func parseEvent(event []byte) (name, data []byte) {
	for line := range bytes.Lines(event) {
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimSpace(value); {
		case string(field) == "event":
			name = value
		case string(field) != "data":
		case data == nil:
			data = value[:len(value):len(value)] // so that a second line is not appended in place
		default:
			data = append(append(data, '\n'), value...)
		}
	}
	return name, data
}
