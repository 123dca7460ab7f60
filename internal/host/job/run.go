package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/isolation"
	"triagebox/internal/worker"
	"triagebox/internal/worker/proxy"
)

// closingTimeout bounds the host's own work on the gate after a script, whatever happened to the client.
const closingTimeout = 30 * time.Second

// idleAfter is longer than a script that has nothing to wait for.
const idleAfter = 200 * time.Millisecond

// quarantine is the failure of a job whose isolation changed under it.
type quarantine struct{ error }

// triage gives the script its grant. Then it revokes, reads the rules again, replays and advises.
func (j *job) triage(ctx context.Context, step Step) error {
	outcome, scriptErr, err := j.granted(ctx, step)
	switch {
	case err != nil:
		err = j.withhold(outcome.Intake, err)
	case outcome.Intake != nil:
		// A script that fails after its submission was accepted still has an advisory worth reading.
		err = cmp.Or(j.advise(ctx, outcome), scriptErr)
	case scriptErr != nil:
		err = scriptErr
	default:
		err = Refuse("the script submitted no advisory: run `triagebox agent` in it, or have your own agent call the submit_advisory tool")
	}
	return err
}

// granted runs the script. Its outcome may be posted only if err is nil.
func (j *job) granted(ctx context.Context, step Step) (outcome worker.Outcome, scriptErr, err error) {
	timed, cancel := context.WithDeadlineCause(ctx, j.deadline, j.timedOut())
	defer cancel()
	grant := j.grant
	grant.Token, grant.Expires = proxy.NewToken(), j.deadline
	script, err := j.shell(step, j.hostEnv(grant))
	if err != nil {
		return outcome, nil, err
	}
	if err := j.worker.Open(timed, grant); err != nil {
		return outcome, nil, err
	}
	j.records.host(audit.Credentials, audit.Allow, "token", "issued for this gate and report, until "+j.deadline.Format(time.RFC3339))
	// A script that lasts leaves this process idle, and an idle Go process keeps its garbage for minutes.
	defer time.AfterFunc(idleAfter, debug.FreeOSMemory).Stop()
	scriptErr = j.exec(timed, "the script", script)
	if errors.Is(timed.Err(), context.DeadlineExceeded) {
		j.records.host(audit.Execution, audit.Deny, "limit timeout", context.Cause(timed).Error())
	}

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closingTimeout)
	defer cancel()
	if outcome, err = j.worker.Revoke(closing); err != nil {
		return outcome, scriptErr, err
	}
	j.records.host(audit.Credentials, audit.Deny, "token", "revoked, as the script has ended")
	j.tally(outcome.Totals)
	loaded, _ := j.gate.Loaded() // Rules returns the same error
	rules, err := j.gate.Rules(closing)
	if err := j.judge(isolation.RulesUnchanged(loaded, rules, err)); err != nil {
		return outcome, scriptErr, quarantine{fmt.Errorf("the gate's rules could not be shown unchanged, so the result is quarantined and not posted.\n%w", err)}
	}
	return outcome, scriptErr, context.Cause(ctx)
}

func (j *job) tally(totals proxy.Totals) {
	j.predicate().Usage = dossier.Usage{Requests: totals.Requests, BytesSent: totals.BytesSent, Tokens: totals.Usage}
	if _, refused := j.records.since(); refused > 0 {
		j.log.Printf("refused attempts: %d", refused)
	}
	if inference := j.grant.Inference; inference != nil {
		u := totals.Usage
		usage := fmt.Sprintf("%d requests, %d bytes sent, %d of %d tokens (%d in, %d out, %d cached)",
			totals.Requests, totals.BytesSent, u.Total(), inference.TokenBudget, u.Input, u.Output, u.CacheRead+u.CacheWrite)
		j.records.host(audit.Network, audit.Allow, "usage", usage)
		j.log.Printf("model usage: %s", usage)
	}
}
