package executor

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/job"
)

const (
	stepScript = "script"
	stepAfter  = "after_script"
)

// Script is the job's before_script and script, which GitLab has already joined.
func (j *Job) Script() job.Step { return job.Step{Script: j.shell(stepScript)} }

// AfterScript is the job's after_script. Status is its CI_JOB_STATUS.
func (j *Job) AfterScript(status string) job.Step {
	return job.Step{Script: j.shell(stepAfter), Env: []string{"CI_JOB_STATUS=" + status}}
}

// setting reads a variable as the runner does, which takes it from its own settings too.
func (j *Job) setting(name string) string {
	return cmp.Or(os.Getenv("CUSTOM_ENV_"+name), j.r.Variables.value(name))
}

// Limit reads a variable such as RUNNER_SCRIPT_TIMEOUT. Like the runner, it ignores a bad one.
func (j *Job) Limit(name string) time.Duration {
	limit, _ := time.ParseDuration(j.setting(name))
	return max(limit, 0)
}

// shell echoes each command before it runs. As on any runner, the shell stops at the first that fails.
func (j *Job) shell(name string) string {
	var script strings.Builder
	for _, step := range j.r.Steps {
		if step.Name != name {
			continue
		}
		for _, command := range step.Script {
			command = strings.TrimSpace(strings.ReplaceAll(command, "\r\n", "\n"))
			shown, _, several := strings.Cut(command, "\n")
			if several {
				shown += " # collapsed multi-line command"
			}
			fmt.Fprintf(&script, "printf '\\033[32;1m$ %%s\\033[0m\\n' %s\n%s\n", guestmsg.Quote(shown), command)
		}
	}
	return script.String()
}
