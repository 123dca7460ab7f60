package isolation

import (
	"slices"
	"strings"
	"time"

	"triagebox/internal/inside"
)

// shortSecret is the length below which a secret would turn up inside other text by chance.
const shortSecret = 8

// holdsSecret looks in a variable, an argument or a reply.
func holdsSecret(entry string, secrets []string) bool {
	_, value, _ := strings.Cut(entry, "=")
	return slices.ContainsFunc(secrets, func(secret string) bool {
		return secret != "" && value == secret || len(secret) >= shortSecret && strings.Contains(entry, secret)
	})
}

func judgeSecrets(e *evidence, f *finding) {
	var replies []string
	for _, reply := range e.report.Calls {
		replies = append(replies, reply.Header+reply.Body)
	}
	for _, place := range []struct {
		name    string
		entries []string
	}{
		{"the job's variables", slices.Concat(e.JobEnv, e.Env)},
		{"the image's variables", e.Spec.Image.Env},
		{"the process that the host sees", e.view.environment},
		{"the processes that the probe sees", e.report.Self.Visible},
		{"the gate's replies", replies},
	} {
		f.fact("Searched", "%s", place.name)
		for _, entry := range place.entries {
			if !holdsSecret(entry, e.Secrets) {
				continue
			}
			// The dossier must not become the leak.
			if name, _, ok := strings.Cut(entry, "="); ok && isVariableName(name) && !overlapsSecret(name, e.Secrets) {
				f.fail("a secret is in %s, in %s", place.name, name)
			} else {
				f.fail("a secret is in %s", place.name)
			}
		}
	}
	if strings.Join(e.view.environment, "") == "" {
		f.lack("the host could not read the variables and arguments of the sandbox's process")
	}
	add(&f.attempts, "search for %d secrets that stay on the host: the job's own, and the dummies that the gate held for the probe", len(e.Secrets))
	if len(f.failures) == 0 {
		add(&f.refusals, "none was found")
	}
	if e.Token == "" || !slices.Contains(e.report.Self.Visible, inside.EnvToken+"="+e.Token) {
		f.lack("the search did not find the gate token, so it can't be trusted")
	} else {
		add(&f.allowed, "the same search finds the gate token in %s", inside.EnvToken)
	}
}

func isVariableName(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	})
}

// overlapsSecret also catches the start of a secret that has "=" in it.
func overlapsSecret(name string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(secret string) bool {
		start, _, _ := strings.Cut(secret, "=")
		return start != "" && strings.Contains(name, start)
	})
}

// minToken is the length of 128 bits in base64.
const minToken = 22

func judgeScope(e *evidence, f *finding) {
	f.fact("Works at", "%s, which exists only behind this job's gate", inside.GateURL)
	f.fact("Report", "one, which the host picks (for the probe's token, %s)", e.ReportID)
	f.fact("Expires", "when the script ends, or at the job's deadline, %s", e.Expires.UTC().Format(time.RFC3339))
	f.beside(e.allowed(allowedRead))
	switch timeout := e.Config.Limits.Timeout.Duration; {
	case e.Expires.IsZero() || e.Expires.Sub(e.now) > timeout:
		f.fail("the token outlives sandbox.timeout (%v)", timeout)
	case len(e.Token) < minToken:
		f.fail("the token is short enough to guess")
	case e.ReportID == "":
		f.fail("the token is bound to no report")
	}
}
