package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"triagebox/internal/courier/file"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/courier/mcp"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// Tracker opens the policy's tracker. Only the MCP kind uses access.
func Tracker(p *policy.Policy, access tracker.Access) (tracker.Tracker, error) {
	switch p.Tracker.Kind {
	case policy.TrackerGitLab:
		return opened(gitlab.New(p))
	case policy.TrackerFile:
		return opened(file.New(p))
	case policy.TrackerMCP:
		return opened(mcp.New(p, access))
	}
	return nil, errors.New("the policy has no [tracker] table: add one that says where reports come from")
}

// opened keeps a nil pointer from becoming an interface that is not nil.
func opened[T tracker.Tracker](t T, err error) (tracker.Tracker, error) {
	if err != nil {
		return nil, err
	}
	return t, nil
}

// destinations says where the policy sends each part of a delivery. A report's id means something
// only to its own tracker, and policies can be edited or share a state_dir.
func destinations(p *policy.Policy, d *tracker.Delivery) map[string]string {
	where := map[policy.TrackerKind]string{
		policy.TrackerGitLab: p.GitLab.URL + "/" + p.Tracker.Project,
		policy.TrackerFile:   p.Tracker.Dir,
		policy.TrackerMCP:    p.Tracker.URL,
	}
	places := map[string]string{"the tracker": where[p.Tracker.Kind]}
	for _, server := range p.MCP {
		if slices.ContainsFunc(d.Calls, func(c tracker.Call) bool { return c.Server == server.Name && !c.Sent }) {
			places["the MCP server "+server.Name] = server.URL
		}
	}
	return places
}

// checkDestinations refuses to send anything to a place that the entry was not made for.
func checkDestinations(then, now map[string]string) error {
	for _, part := range slices.Sorted(maps.Keys(now)) {
		if then[part] != now[part] {
			return fmt.Errorf("it was made when %s was %s, and now that is %s: deliver it with the policy that it was made under, or discard it",
				part, cmp.Or(then[part], "unset"), cmp.Or(now[part], "unset"))
		}
	}
	return nil
}
