package gitlab

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/gitref"
	"triagebox/internal/text"
)

const (
	commandPrefix = "triagebox:"
	maxRemark     = 8000
)

// An action is what a reviewer asks for.
type action int

const (
	lookAgain action = iota
	retest
	recordOutcome
	// misunderstood gets an answer that lists the commands.
	misunderstood
)

// A command is a reviewer's internal note that starts with commandPrefix.
type command struct {
	note   int64
	author api.NoteAuthor
	action action
	// ref is for lookAgain and retest, and may be empty. problem says why a command was misunderstood.
	ref, remark, outcome, problem string
}

// cutCommand returns what follows the prefix, in whichever case that was typed.
func cutCommand(body string) (rest string, ok bool) {
	body = strings.TrimLeft(body, "\ufeff\u00a0 \t\r\n")
	if len(body) < len(commandPrefix) || !strings.EqualFold(body[:len(commandPrefix)], commandPrefix) {
		return "", false
	}
	return strings.TrimSpace(body[len(commandPrefix):]), true
}

// The outcomes that a reviewer can record.
const valid, invalid = "valid", "invalid"

func outcomeOf(word string) string {
	switch strings.ToLower(word) {
	case valid, "confirmed", "real", "true", "accepted", "fixed":
		return valid
	case invalid, "not_applicable", "false", "rejected", "dismissed":
		return invalid
	}
	return ""
}

// parseCommand reads what follows the prefix. A first line that starts with none of our words is a remark.
func parseCommand(rest string) command {
	first, more, _ := strings.Cut(rest, "\n")
	var words []string
	for i, word := range strings.Fields(first) {
		word = strings.Trim(word, "`\"'“”‘’.,:;!")
		if word != "" && (i != 1 || !slices.Contains([]string{"on", "at", "against", "is", "was", "please"}, strings.ToLower(word))) {
			words = append(words, word)
		}
	}
	words = append(words, "", "")
	verb, argument, extra := strings.ToLower(words[0]), words[1], len(words) > 4
	c := command{remark: remarkOf(more)}
	switch verb {
	case "ref", "retest":
		if c.ref = argument; verb == "retest" {
			c.action = retest
		}
		if extra || (argument != "" || verb == "ref") && gitref.Check(argument) != nil {
			return command{action: misunderstood, problem: "`" + verb + "` takes one branch, tag or commit"}
		}
	case "outcome":
		if c.action, c.outcome = recordOutcome, outcomeOf(argument); extra || c.outcome == "" {
			return command{action: misunderstood, problem: "`outcome` takes `valid` or `invalid`"}
		}
	case "help":
		return command{action: misunderstood}
	case "again":
		_, after, _ := strings.Cut(first, words[0])
		c.remark = remarkOf(strings.TrimLeft(after, "`.,:;! ") + "\n" + more)
	default:
		c.remark = remarkOf(rest)
	}
	return c
}

func remarkOf(s string) string { return text.Clip(strings.TrimSpace(text.Strip(s)), maxRemark) }

const usage = "Start an internal note with one of these:\n\n" +
	"- `triagebox: REMARK` for another look, with your remark\n" +
	"- `triagebox: ref REF` for another look at that branch, tag or commit\n" +
	"- `triagebox: retest REF` to run the proved reproducer there\n" +
	"- `triagebox: outcome valid` or `triagebox: outcome invalid` to record what the report turned out to be"

// botName matches the users that GitLab makes for access tokens and service accounts.
var botName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^((project|group)_\d+_bot|service_account_)`) })

// mayCommand is the whole rule, given the author's role in the project. The note is known to be internal, and not ours.
func mayCommand(author api.NoteAuthor, issue *api.Issue, role api.AccessLevelValue) bool {
	return role >= api.ReporterPermissions && issue.Author != nil && author.ID != issue.Author.ID && !botName().MatchString(author.Username)
}
