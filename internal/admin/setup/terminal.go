package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

var errCancelled = errors.New("cancelled: nothing was written")

// terminal stays raw from the first question to the last, so that a secret pasted early is not echoed.
type terminal struct {
	ctx     context.Context
	lines   *term.Terminal
	restore func()
}

// openTerminal returns nil if in is no terminal.
func openTerminal(ctx context.Context, in *os.File, out io.Writer) (*terminal, error) {
	if in == nil || !term.IsTerminal(int(in.Fd())) {
		return nil, nil
	}
	fd := int(in.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return nil, fmt.Errorf("can't prompt on this terminal: %w; give flags and --no-input", err)
	}
	t := &terminal{ctx: ctx, restore: func() { _ = term.Restore(fd, state) }}
	t.lines = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{in, out}, "")
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = t.lines.SetSize(width, height)
	}
	return t, nil
}

// ask repeats a question until accept takes the answer.
func (t *terminal) ask(prompt, fallback string, secret bool, accept func(string) error) error {
	if fallback != "" {
		prompt += " [" + fallback + "]"
	}
	for {
		answer, err := t.read(prompt+": ", secret)
		if err != nil {
			return err
		}
		if err = accept(answer); err == nil {
			return nil
		}
		fmt.Fprintf(t.lines, "  Try again: %v\n", err)
	}
}

// read ends on Ctrl-C, Ctrl-D or a signal.
func (t *terminal) read(prompt string, secret bool) (string, error) {
	answers := make(chan string, 1)
	go func() {
		defer close(answers)
		var line string
		var err error
		if secret {
			line, err = t.lines.ReadPassword(prompt)
		} else {
			t.lines.SetPrompt(prompt)
			line, err = t.lines.ReadLine()
		}
		if err == nil {
			answers <- line
		}
	}()
	select {
	case answer, ok := <-answers:
		if ok {
			return answer, nil
		}
	case <-t.ctx.Done():
	}
	return "", errCancelled
}
