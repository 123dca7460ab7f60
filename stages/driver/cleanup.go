package driver

import (
	"context"
	"io"
	"os"
)

// Cleanup removes all of the job but its results. It needs no policy, so a broken one leaves nothing behind.
func Cleanup(ctx context.Context, out io.Writer) int {
	if os.Getenv(dirVariable) == "" { // config failed, so nothing was made
		return 0
	}
	dir, err := jobDir()
	if err == nil {
		err = dir.Remove(ctx)
	}
	return exit(ctx, out, err)
}
