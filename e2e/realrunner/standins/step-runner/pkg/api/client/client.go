package client

import "time"

const (
	StateSuccess, StateCancelled                                                State = 1, 2
	ErrorInternal, ErrorStepFailure, ErrorCancelled, ErrorTimeout, ErrorUnknown       = 1, 2, 3, 4, 5
)

type State int

func (State) String() string { return "" }

type Status struct {
	State     State
	ErrorKind int
	Message   string
}

type Variable struct {
	Key, Value   string
	File, Masked bool
}

type RunRequest struct {
	Id, WorkDir, BuildDir, Steps string
	Timeout                      *time.Duration
	Env                          map[string]string
	Variables                    []Variable
}
