package text

import (
	"context"
	"strings"
)

// PlainCause rewords an error for people. Our own waits name their cause, but a library may hand on Go's words.
func PlainCause(message string) string {
	message = strings.ReplaceAll(message, context.DeadlineExceeded.Error(), "it did not end in time")
	return strings.ReplaceAll(message, context.Canceled.Error(), "it was cancelled")
}
