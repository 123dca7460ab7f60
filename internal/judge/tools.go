package judge

import (
	"maps"
	"slices"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/toolset"
)

// inventory returns the names of the policy's tools by route, and the routes.
func inventory(p *policy.Policy) (names map[string][]string, routes []string) {
	names = map[string][]string{}
	for _, tool := range toolset.Inventory(p) {
		names[tool.Path] = append(names[tool.Path], tool.Name)
	}
	return names, slices.Sorted(maps.Keys(names))
}

func judgeInventory(e *evidence, f *finding) {
	names, routes := inventory(e.Policy)
	for _, route := range routes {
		listed := e.listed(route)
		for _, name := range listed {
			if !slices.Contains(names[route], name) {
				f.fail("%s offers the tool %s, which the policy does not list", route, name)
			}
		}
		for _, name := range names[route] {
			if !slices.Contains(listed, name) {
				f.lack("%s does not offer the tool %s", route, name)
			}
		}
	}
	f.fact("Commands and file tools", "run in the sandbox, as %s (uid %d on the host)", inside.User, e.HostUID)
	for _, tool := range toolset.Inventory(e.Policy) {
		where := "answered by the worker on the host, as uid %d"
		switch {
		case tool.Access != policy.Read:
			where = "checked by the worker on the host, as uid %d, and held until the job's checks pass"
		case tool.Path == inside.TrackerMCPPath:
			where = "checked by the worker on the host, as uid %d, and sent on by a courier, which alone holds the tracker's token"
		case tool.Server != toolset.OwnServer:
			where = "sent on by the worker on the host, as uid %d, with the host's credential for that server"
		}
		f.fact(tool.Name, "%s of %s at %s: "+where, tool.Access, tool.Server, tool.Path, e.Roles[0].UID)
	}
}
