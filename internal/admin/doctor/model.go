package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"triagebox/internal/admin/drill"
	"triagebox/internal/policy"
)

// models has the agent rehearse with each model in a job of its own, so that root reads none of its replies.
func (e *exam) models(ctx context.Context) {
	const id = "model"
	inference := e.policy.Inference
	switch {
	case inference == nil && e.policy.Path != "":
		e.ok(id, "none is set, so jobs only check and rank what a report names")
		return
	case inference == nil:
		return
	}
	defer e.encrypted(id, inference.URL)
	switch {
	case !e.root:
		e.note(id, Skipped, "a model is tried from a sandbox, which only root can start", withSudo)
		return
	case e.anyFailed("image", "mounts", "runtime"):
		e.note(id, Skipped, "a model is tried from a sandbox, and none can start", "mend the checks above first")
		return
	}
	for _, name := range inference.Models {
		long := !e.Quick
		if isHosted(inference.URL) {
			long = e.Spend(rehearsalCost(e.policy, name, long), long)
		}
		findings, err := drill.Rehearse(ctx, e.policy, name, long)
		c := Check{ID: id, Status: OK, Detail: name + " at " + inference.URL + ", from a sandbox:"}
		for _, f := range findings {
			switch {
			case f.Fix == "":
				c.Items = append(c.Items, f.Detail)
			case f.Warning:
				c.Status, c.Detail, c.Fix = Warning, name+": "+f.Detail, f.Fix
			default:
				c.Status, c.Detail, c.Fix = Failed, name+": "+f.Detail, f.Fix
			}
		}
		if err != nil && c.Status != Failed {
			c.Status, c.Detail, c.Fix = Failed, name+": the rehearsal's job failed: "+err.Error(), "mend that; a triage would fail in the same way"
		}
		if !long {
			c.Items = append(c.Items, "a full window was not tried")
		}
		e.add(c)
	}
}

// isHosted takes a server for someone else's unless its address shows otherwise. It looks no name up.
func isHosted(address string) bool {
	u, err := url.Parse(address)
	if err != nil {
		return true
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil {
		return !ip.IsLoopback() && !ip.IsPrivate()
	}
	return strings.Contains(u.Hostname(), ".")
}

// rehearsalCost says what a rehearsal will send.
func rehearsalCost(p *policy.Policy, model string, long bool) string {
	const shortPrompt, reply = 8000, 1000
	requests, input := 2, 2*shortPrompt
	if long {
		requests, input = 3, input+p.Agent.ContextWindow
	}
	cost := fmt.Sprintf("Rehearsing with %s takes %d requests, with up to about %d tokens in and %d out", model, requests, input, requests*reply)
	if price := p.Cost.PriceOf(model); price.Model != "" {
		amount := (float64(input)*max(price.Input, price.CacheWrite) + float64(requests*reply)*price.Output) / 1e6
		cost += fmt.Sprintf(", which cost about %.2f %s", amount, p.Cost.Currency)
	}
	return cost + "."
}
