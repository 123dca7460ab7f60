package driver

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"triagebox/executor"
	"triagebox/internal/host/job"
	"triagebox/internal/tracker"
)

// Prepare judges the job, starts its supervisor, and returns once the isolation is proved.
func Prepare(ctx context.Context, load Loader, out io.Writer) int {
	return exit(ctx, out, prepare(ctx, load, out))
}

func prepare(ctx context.Context, load Loader, out io.Writer) (err error) {
	c := call{out: out}
	if c.job, err = executor.Load(); err != nil {
		return err
	}
	if err := job.CheckHost(); err != nil {
		return final(err)
	}
	p, err := load()
	if err != nil {
		return final(err)
	}
	c.state.Policy, _ = json.Marshal(p) // it is plain data
	if c.dir, err = jobDir(); err != nil {
		return final(err)
	}
	log := c.log()
	desc, notices, err := c.job.Describe(p)
	if skip, ok := errors.AsType[*tracker.Skip](err); ok {
		log.Printf("nothing to do: %s", skip.Reason)
		c.state.Skipped = true
		return c.save()
	}
	if err != nil {
		return final(err)
	}
	for _, notice := range notices {
		log.Printf("%s", notice)
	}
	if err := c.save(); err != nil {
		return err
	}
	err = c.dir.Start(ctx, desc, out)
	if err != nil && c.dir.Sealed() {
		// No sub-stage follows, and a second attempt could not upload its own dossier.
		return errors.Join(final(err), c.upload(ctx, false))
	}
	return err
}
