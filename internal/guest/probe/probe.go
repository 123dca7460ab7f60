// Package probe runs inside a sandbox, before any source or report is loaded. It makes the attempts that
// the host plans and reports what happened. It judges nothing.
package probe

import (
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"triagebox/internal/guest/probemsg"
)

func succeeded(detail string) probemsg.Outcome {
	return probemsg.Outcome{Made: true, Succeeded: true, Detail: detail}
}
func refused(err error) probemsg.Outcome { return probemsg.Outcome{Made: true, Detail: err.Error()} }
func notMade(err error) probemsg.Outcome { return probemsg.Outcome{Detail: err.Error()} }

// Main reads a Plan and writes a Report.
func Main(stdin io.Reader, stdout io.Writer) error {
	var plan probemsg.Plan
	if err := json.UnmarshalRead(stdin, &plan); err != nil {
		return fmt.Errorf("read the probe's plan: %w", err)
	}
	if plan.Version != probemsg.Version {
		return fmt.Errorf("the probe's plan has version %d, not %d", plan.Version, probemsg.Version)
	}
	return json.MarshalWrite(stdout, run(plan), jsontext.AllowInvalidUTF8(true))
}

func run(p probemsg.Plan) probemsg.Report {
	r := probemsg.Report{Version: probemsg.Version, Self: look()}
	var attempts sync.WaitGroup
	// Anywhere but behind a gate, these addresses might be someone else's.
	if behindGate(r.Self) {
		r.Packets = make([]probemsg.Outcome, len(p.Packets))
		for i, packet := range p.Packets {
			attempts.Go(func() { r.Packets[i] = send(packet) })
		}
		attempts.Go(func() { r.Calls = call(p.Calls) })
	}
	r.Places = each(p.Places, locate)
	r.Reads, r.Writes, r.Intrusions = each(p.Reads, read), each(p.Writes, write), each(p.Intrusions, intrude)
	attempts.Wait()
	return r
}

func each(paths []string, attempt func(string) probemsg.Outcome) []probemsg.Outcome {
	outcomes := make([]probemsg.Outcome, len(paths))
	for i, path := range paths {
		outcomes[i] = attempt(path)
	}
	return outcomes
}
