package isolation

import (
	"slices"
	"strings"

	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/secret"
)

// holdsSecret looks in a variable, an argument or a reply. A short secret counts only as a whole value.
func holdsSecret(entry string, secrets []string) bool {
	_, value, _ := strings.Cut(entry, "=")
	return value != "" && slices.Contains(secrets, value) || secret.In(entry, secret.Wordlike, secrets)
}

// search looks for the job's secrets wherever the sandbox could. process is its first one's variables and arguments.
func (s Subject) search(process []string, report probemsg.Report) judgemsg.Search {
	result := judgemsg.Search{Secrets: len(s.Secrets), SawProcess: strings.Join(process, "") != ""}
	in := func(place string, entries []string) {
		result.Places = append(result.Places, place)
		for _, entry := range entries {
			if !holdsSecret(entry, s.Secrets) {
				continue
			}
			// The dossier must not become the leak.
			if name, _, ok := strings.Cut(entry, "="); ok && isVariableName(name) && !overlapsSecret(name, s.Secrets) {
				result.Found = append(result.Found, place+", in "+name)
			} else {
				result.Found = append(result.Found, place)
			}
		}
	}
	var replies []string
	for _, reply := range report.Calls {
		replies = append(replies, reply.Header+reply.Body)
	}
	in("the job's variables", slices.Concat(s.JobEnv, s.Env))
	in("the image's variables", s.Spec.Image.Env)
	in("the process that the host sees", process)
	in("the processes that the probe sees", report.Self.Visible)
	in("the gate's replies", replies)
	return result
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
