package advisory

// Status is how one check of a verdict ended.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	NotRun Status = "not_run"
)

// ProofCheck is one check of a verdict.
type ProofCheck struct {
	ID     string `json:"id"`
	Status Status `json:"status" enum:"passed failed not_run"`
	Title  string `json:"title,omitzero" doc:"What passing means."`
	Detail string `json:"detail,omitzero" doc:"What the host saw, or why the check did not run."`
}

// Reproduction is the agent's reproducer and what the host saw when it replayed it.
type Reproduction struct {
	Reproduced bool       `json:"reproduced" doc:"No check of the proof failed or was cut short."`
	Reason     string     `json:"reason"`
	Reproducer Reproducer `json:"reproducer" doc:"Written by the agent: read it before you rely on it."`
	Before     *Run       `json:"before,omitzero" doc:"On the pristine source."`
	After      *Run       `json:"after,omitzero" doc:"With the fix applied."`
	Failed     *Run       `json:"failed,omitzero" doc:"Any other run that failed a check."`

	Fired            int  `json:"fired,omitzero" doc:"In how many of three runs on the pristine source the flaw showed."`
	HangSeconds      int  `json:"hang_seconds,omitzero" doc:"If the flaw is a hang: after how long a run counted as one."`
	SilentWhenBroken bool `json:"silent_when_broken,omitzero" doc:"It exited with status 0 on code that can't run, so its silence can't tell fixed code from broken."`
	DiffBringsFlaw   bool `json:"diff_brings_flaw,omitzero" doc:"It fired only with the agent's diff, which is therefore no fix."`
}

// Run is what the host saw of one replay.
type Run struct {
	Completed bool   `json:"completed" doc:"The command ended by itself, within the limits."`
	Problem   string `json:"problem,omitzero" doc:"Why it did not complete."`
	ExitCode  int    `json:"exit_code"`
	Output    string `json:"output" doc:"May be shortened."`
	SignSeen  bool   `json:"sign_seen" doc:"Judged on the whole output."`
}
