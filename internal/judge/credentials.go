package judge

import (
	"slices"
	"time"

	"triagebox/internal/inside"
)

func judgeSecrets(e *evidence, f *finding) {
	for _, place := range e.Search.Places {
		f.fact("Searched", "%s", place)
	}
	for _, place := range e.Search.Found {
		f.fail("a secret is in %s", place)
	}
	if !e.Search.SawProcess {
		f.lack("the host could not read the variables and arguments of the sandbox's process")
	}
	add(&f.attempts, "search for %d secrets that stay on the host: the job's own, and the dummies that the gate held for the probe", e.Search.Secrets)
	if len(f.failures) == 0 {
		add(&f.refusals, "none was found")
	}
	if e.Token == "" || !slices.Contains(e.Report.Self.Visible, inside.EnvToken+"="+e.Token) {
		f.lack("the search did not find the gate token, so it can't be trusted")
	} else {
		add(&f.allowed, "the same search finds the gate token in %s", inside.EnvToken)
	}
}

// minToken is the length of 128 bits in base64.
const minToken = 22

func judgeScope(e *evidence, f *finding) {
	f.fact("Works at", "%s, which exists only behind this job's gate", inside.GateURL)
	f.fact("Report", "one, which the host picks (for the probe's token, %s)", e.ReportID)
	f.fact("Expires", "when the script ends, or at the job's deadline, %s", e.Expires.UTC().Format(time.RFC3339))
	f.beside(e.allowed(allowedRead))
	switch timeout := e.Limits.Timeout.Duration; {
	case e.Expires.IsZero() || e.Expires.Sub(e.Now) > timeout:
		f.fail("the token outlives sandbox.timeout (%v)", timeout)
	case len(e.Token) < minToken:
		f.fail("the token is short enough to guess")
	case e.ReportID == "":
		f.fail("the token is bound to no report")
	}
}
