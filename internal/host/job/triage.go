package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/isolation"
	"triagebox/internal/inside"
	"triagebox/internal/secret"
	"triagebox/internal/wire"
	"triagebox/internal/worker/workermsg"
)

// idleAfter is longer than a script that has nothing to wait for.
const idleAfter = 200 * time.Millisecond

// quarantine is the failure of a job whose isolation changed under it.
type quarantine struct{ error }

var errSilentWorker = fmt.Errorf("the worker that guards the gate did not answer within %v; run the job again", workerTimeout)

// triage gives the script its token. Then it revokes that, reads the rules again, and has the submission proved.
func (l *loaded) triage(ctx context.Context, step Step) error {
	if l.saved != nil {
		return l.retest(ctx)
	}
	if err := l.checkBudget(); err != nil {
		return err
	}
	used, scriptErr, err := l.runScript(ctx, step)
	l.tally(used)
	// A script that fails after its submission was accepted still has an advisory worth reading.
	err = cmp.Or(l.checkRules(ctx), context.Cause(ctx), err)
	if used.Submitted {
		err = errors.Join(err, l.advise(ctx, err))
	}
	if err == nil && !used.Submitted && used.Refusal != "" {
		return Refuse("the model's provider refused the work, in the category %.40q: triage the report again, or with another model", used.Refusal)
	}
	if err == nil && scriptErr == nil && !used.Submitted {
		return Refuse("the script submitted no advisory: run `triagebox agent` in it, or have your own agent call the submit_advisory tool")
	}
	return cmp.Or(err, scriptErr)
}

// runScript runs the one step that has a token. err is a fault of the host's.
func (l *loaded) runScript(ctx context.Context, step Step) (used workermsg.Used, scriptErr, err error) {
	timed, cancel := context.WithDeadlineCause(ctx, l.deadline, l.timedOut())
	defer cancel()
	permit := l.permit()
	script, err := l.shell(step, append(l.hostEnv(permit), inside.EnvNoEnvironment+"="+l.noEnvironment))
	if err != nil {
		return used, nil, err
	}
	if err := l.relayReads(timed); err != nil {
		return used, nil, err
	}
	if _, err := ask(timed, l.worker, workermsg.Open, permit); err != nil {
		return used, nil, err
	}
	l.records.host(audit.Credentials, audit.Allow, "token", "issued for this gate and report, until "+l.deadline.Format(time.RFC3339))

	// A script that lasts leaves this process idle, and an idle Go process keeps its garbage for minutes.
	defer time.AfterFunc(idleAfter, debug.FreeOSMemory).Stop()
	running, ended := context.WithCancelCause(timed)
	defer l.serveWorker(running)()
	scriptErr = l.exec(timed, "the script", script)
	ended(errors.New("the script has ended"))
	if errors.Is(timed.Err(), context.DeadlineExceeded) {
		l.records.host(audit.Execution, audit.Deny, "limit timeout", context.Cause(timed).Error())
	}

	closing, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), workerTimeout, errSilentWorker)
	defer cancel()
	if used, err = ask(closing, l.worker, workermsg.Revoke, workermsg.None{}); err == nil {
		l.records.host(audit.Credentials, audit.Deny, "token", "revoked, as the script has ended")
	}
	return used, scriptErr, err
}

// relayReads has a courier make the agent's reads from an MCP tracker, until ctx ends.
func (l *loaded) relayReads(ctx context.Context) error {
	if t := l.upstreams.Tracker; t == nil || !t.Relayed || l.upstreams.StubTools {
		return nil
	}
	return l.tracker.Relay(ctx, l.worker.relay, l.desc.ReportID)
}

func (l *loaded) permit() workermsg.Permit {
	permit := l.upstreams
	permit.Token, permit.Expires, permit.ReportID, permit.Report = secret.NewToken(), l.deadline, l.predicate().Report.ID, l.report
	permit.Job = workermsg.Job{
		ReportTitle: l.predicate().Report.Title, Commit: l.snapshot.Commit, WebURL: l.snapshot.WebURL, URL: l.url(), SourceFiles: l.snapshot.Files,
		Reviewer: l.predicate().Reviewer, Target: l.target, Past: l.past, NoEnvironment: l.noEnvironment, Agent: l.policy.Agent, Secrets: secret.NewSet(secret.Short, l.secrets...),
	}
	permit.Job.HasOthers, permit.Job.OnlyRepository = l.tracker != nil || len(l.desc.Earlier.IDs) > 0, len(l.policy.Targets) <= 1
	return permit
}

// checkRules clears the job's advisory for posting, if the gate's rules are as they were.
func (l *loaded) checkRules(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), workerTimeout, errors.New("iptables did not answer"))
	defer cancel()
	before, _ := l.gate.Loaded() // Rules returns the same error
	after, err := l.gate.Rules(ctx)
	if err := l.judge(isolation.RulesUnchanged(before, after, err)); err != nil {
		return quarantine{fmt.Errorf("the gate's rules could not be shown unchanged, so the result is quarantined and not posted.\n%w", err)}
	}
	l.journal.cleared = true
	return nil
}

// advise has the worker prove the submission and write the advisory. If the job has already failed, nothing
// is replayed, and the advisory is for whoever looks into the job.
func (l *loaded) advise(ctx context.Context, failed error) error {
	until := l.replayCutoff(l.policy.Agent.ReplayTimeout.Duration)
	replays, cancel := context.WithDeadlineCause(ctx, until, l.timedOut())
	defer cancel()
	if failed != nil {
		cancel()
		if !l.journal.cleared {
			l.notices = append(l.notices, withheldNotice(failed))
		}
	}
	_, err := askWithReplays(ctx, replays, l, workermsg.Advise, until)
	if a := l.journal.advisory; a != nil && failed == nil {
		if l.tracker == nil && len(a.Calls) > 0 {
			l.log.Printf("%d held writes to MCP servers were not sent, since a local triage posts nothing", len(a.Calls))
		}
		l.log.Printf("verdict: %s", a.Verdict)
	}
	if failed != nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

// askWithReplays makes a call during which the worker may ask for replays, until that context ends.
func askWithReplays[In, Out any](ctx, replays context.Context, l *loaded, method wire.Method[In, Out], request In) (Out, error) {
	// Once its replays have been stopped, the worker has only the advisory left to write.
	waiting, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(replays, func() { time.AfterFunc(workerTimeout, func() { giveUp(errSilentWorker) }) })()
	defer l.serveWorker(replays)()
	return ask(waiting, l.worker, method, request)
}

func (l *loaded) tally(used workermsg.Used) {
	l.predicate().Usage = dossier.Usage{Requests: used.Requests, BytesSent: used.BytesSent, Tokens: used.Tokens}
	if _, refused := l.records.since(); refused > 0 {
		l.log.Printf("refused attempts: %d", refused)
	}
	if inference := l.upstreams.Inference; inference != nil {
		u := used.Tokens
		usage := fmt.Sprintf("%d requests, %d bytes sent, %d of %d tokens (%d in, %d out, %d cached)",
			used.Requests, used.BytesSent, u.Total(), inference.TokenBudget, u.Input, u.Output, u.CacheRead+u.CacheWrite)
		l.records.host(audit.Network, audit.Allow, "usage", usage)
		l.log.Printf("model usage: %s", usage)
	}
	if cost := l.records.cost(); cost != nil {
		l.log.Printf("cost: %.2f %s", cost.Amount, cost.Currency)
	}
}

// checkBudget starts charging for the model's calls, unless the month's budget is spent.
func (l *loaded) checkBudget() error {
	if l.upstreams.StubModel {
		return nil
	}
	warning, err := l.journal.account().Check()
	if err != nil {
		return Refuse("%v", err)
	} else if warning != "" {
		l.notice("budget", []string{warning})
	}
	l.records.charging.Store(true)
	return nil
}
