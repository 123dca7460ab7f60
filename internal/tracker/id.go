package tracker

import (
	"fmt"
	"strconv"
	"strings"

	"triagebox/internal/policy"
)

// IssueNumber takes a GitLab issue's number, with or without its "#".
func IssueNumber(id string) (int64, error) {
	iid, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(id), "#"), 10, 63)
	if err != nil || iid == 0 {
		return 0, fmt.Errorf("%w: %.80q is not an issue's number: give the number alone, as in 42", ErrNoReport, id)
	}
	return int64(iid), nil
}

// IssueID returns the report id for an issue's number, "#" and number, or address.
func IssueID(p *policy.Policy, typed string) (string, error) {
	for _, kind := range []string{"issues", "work_items"} {
		if rest, ok := strings.CutPrefix(typed, fmt.Sprintf("%s/%s/-/%s/", p.GitLab.URL, p.Tracker.Project, kind)); ok {
			typed, _, _ = strings.Cut(strings.NewReplacer("#", "/", "?", "/").Replace(rest), "/")
		}
	}
	iid, err := IssueNumber(typed)
	return strconv.FormatInt(iid, 10), err
}
