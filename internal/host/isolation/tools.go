package isolation

import (
	"maps"
	"slices"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker/tools"
)

// inventory returns the names of the policy's tools by route, and the routes.
func inventory(p *policy.Policy) (names map[string][]string, routes []string) {
	names = map[string][]string{}
	for _, tool := range tools.Inventory(p) {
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
	f.fact("Commands and file tools", "run in the sandbox, as %s (uid %d on the host)", inside.User, e.Config.HostUID)
	for _, tool := range tools.Inventory(e.Policy) {
		where := "answered by the worker on the host, as uid %d"
		switch {
		case tool.Access != policy.Read:
			where = "checked by the worker on the host, as uid %d, and held until the job's checks pass"
		case tool.Server != "triagebox":
			where = "sent on by the worker on the host, as uid %d, with the host's credential for that server"
		}
		f.fact(tool.Name, "%s of %s at %s: "+where, tool.Access, tool.Server, tool.Path, e.WorkerUID)
	}
}

func judgeWorker(e *evidence, f *finding) {
	f.fact("Worker", "uid %s, capabilities %s, dumpable %t", e.worker.status.uid(), e.worker.status["CapEff"], e.worker.dumpable)
	f.wantIDs("the worker", e.worker.status, e.WorkerUID)
	f.wantNoCapabilities("the worker", e.worker.status, "CapPrm", "CapEff", "CapAmb")
	if e.WorkerUID == e.Config.HostUID {
		f.fail("the worker and the sandbox are the same user")
	}
	if e.worker.dumpable && e.worker.status.ids() != nil {
		f.fail("the worker is dumpable, so its user can read its keys")
	}
}
