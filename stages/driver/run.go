package driver

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"triagebox/internal/host/job"
)

// Run treats a sub-stage as an event, and acts on the job response. The script that the runner wrote for
// it exports every secret, and is never read.
func Run(ctx context.Context, subStage string, out io.Writer) int {
	switch subStage {
	case "prepare_script", "clear_worktree", "restore_cache", "archive_cache", "archive_cache_on_failure", "cleanup_file_variables":
		return exit(ctx, out, nil)
	}
	c, err := resume(out)
	if err == nil && !c.state.Skipped {
		err = c.run(ctx, subStage)
	}
	return exit(ctx, out, err)
}

func (c *call) run(ctx context.Context, subStage string) error {
	switch subStage {
	case "get_sources":
		return c.early(ctx, subStage, c.dir.Load(ctx, c.out))
	case "download_artifacts":
		if c.dir.Sealed() { // the report needed no triage
			return c.dir.Load(ctx, c.out)
		}
		if err := c.job.Download(ctx, c.policy(), c.dir, c.out); err != nil {
			return c.early(ctx, subStage, c.dir.Fail(ctx, err, c.out))
		}
		return nil
	case "build_script", "step_script":
		return c.script(ctx)
	case "after_script":
		return c.dir.After(ctx, c.job.AfterScript(cmp.Or(c.state.Status, "failed")), c.job.Limit("RUNNER_AFTER_SCRIPT_TIMEOUT"), c.out)
	case "upload_artifacts_on_success", "upload_artifacts_on_failure":
		return c.upload(ctx, strings.HasSuffix(subStage, "success"))
	}
	if strings.HasPrefix(subStage, "step_") {
		return c.early(ctx, subStage, c.dir.Fail(ctx, job.Refuse("triagebox does not run the step %q: write it as `script`", subStage), c.out))
	}
	// A later runner's housekeeping is no reason to fail, but nothing is dropped in silence.
	c.log().Printf("the runner's sub-stage %q is skipped: this version of triagebox doesn't know it", subStage)
	return nil
}

func (c *call) script(ctx context.Context) error {
	err := c.dir.Run(ctx, c.job.Script(), c.job.Limit("RUNNER_SCRIPT_TIMEOUT"), c.out)
	switch {
	case ctx.Err() != nil:
		c.state.Status = "canceled"
	case err != nil:
		c.state.Status = "failed"
	default:
		c.state.Status = "success"
	}
	return c.ended(ctx, errors.Join(err, c.save()))
}

// early handles the result of a sub-stage before the script, which ends the job only if it failed.
func (c *call) early(ctx context.Context, subStage string, err error) error {
	if err == nil {
		return nil
	}
	if err = c.ended(ctx, err); ctx.Err() == nil && c.job.Repeats(subStage) {
		// The runner would pause up to five minutes before each attempt. An ended job fails every later step.
		c.log().Printf("ERROR: %v\nThat was the last attempt. The job fails at its next step, so that the runner makes no more.", err)
		return nil
	}
	return err
}

// ended uploads the results now if the runner will call no sub-stage for it.
func (c *call) ended(ctx context.Context, err error) error {
	if c.job.UploadsLater(err == nil) || !c.dir.Sealed() {
		return err
	}
	return errors.Join(err, c.upload(ctx, err == nil))
}
