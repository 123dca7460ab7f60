package executor

import (
	"os"
	"strconv"

	"gitlab.com/gitlab-org/gitlab-runner/executors/custom/api"

	"triagebox/internal/host/job"
)

// Exit is the one place where a failure becomes the exit code that the runner expects.
func Exit(err error) int {
	failure := job.AsFailure(err)
	switch {
	case failure == nil:
		return 0
	case failure.Code == 0:
		return codeFrom(api.SystemFailureExitCodeVariable, 2)
	}
	// The runner never clears this file, so every build failure must overwrite it.
	if file := os.Getenv(api.BuildCodeFileVariable); file != "" {
		_ = os.WriteFile(file, []byte(strconv.Itoa(failure.Code)), 0o600) // without it the job still fails
	}
	return codeFrom(api.BuildFailureExitCodeVariable, 1)
}

func codeFrom(variable string, fallback int) int {
	if code, err := strconv.Atoi(os.Getenv(variable)); err == nil && code > 0 {
		return code
	}
	return fallback
}
