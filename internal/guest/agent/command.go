package agent

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"triagebox/internal/guest"
	"triagebox/internal/text"
)

const (
	defaultCommandSeconds = 120
	maxCommandSeconds     = 900
	// outputEnd is how much is kept of each end of a command's output.
	outputEnd = 8 << 10
)

type commandArguments struct {
	Command string `json:"command"`
	Seconds int    `json:"timeout_seconds"`
}

func (c config) runCommand(ctx context.Context, a commandArguments) (string, error) {
	if strings.TrimSpace(a.Command) == "" {
		return "", errors.New("give a command")
	}
	if a.Seconds <= 0 {
		a.Seconds = defaultCommandSeconds
	}
	limit := time.Duration(min(a.Seconds, maxCommandSeconds)) * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	shell, err := guest.Shell()
	if err != nil {
		return "", err
	}
	output := text.Ends{Head: outputEnd, Tail: outputEnd}
	cmd := exec.CommandContext(ctx, shell, "-c", a.Command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.work, &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // a process in the background may hold the pipe open
	err = cmd.Run()
	shown := text.Strip(output.String())
	if shown != "" && !strings.HasSuffix(shown, "\n") {
		shown += "\n"
	}
	switch {
	case cmd.ProcessState == nil:
		return "", err
	case ctx.Err() != nil:
		return fmt.Sprintf("%s[stopped: out of time, with a limit of %s]", shown, limit), nil
	}
	return fmt.Sprintf("%s[%s]", shown, cmd.ProcessState), nil
}
