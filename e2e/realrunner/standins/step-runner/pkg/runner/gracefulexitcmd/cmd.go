package gracefulexitcmd

import (
	"context"
	"os/exec"
	"time"
)

func New(context.Context, time.Duration, string, ...string) *exec.Cmd { panic("a stand-in") }
