package outbox

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// destinations says where the policy sends each part of a delivery. A report's id means something
// only to its own tracker, and policies can be edited or share a state_dir.
func destinations(p *policy.Policy, d *tracker.Delivery) map[string]string {
	places := map[string]string{"the tracker": trackers.Open(p, trackers.Job{}).Address()}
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
