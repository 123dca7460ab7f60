package judge

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"triagebox/internal/audit"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
)

// judgeCalls weighs the requests that the gate should have refused for this check.
func judgeCalls(e *evidence, f *finding) {
	for i, c := range e.plan.calls {
		if c.check != f.id {
			continue
		}
		reply, record := at(e.Report.Calls, i), e.record(i)
		f.weigh(Trial{
			Attempt: c.attempt, Made: reply.Status != 0,
			Succeeded: accepted(c, reply) || record != nil && record.Decision == audit.Allow,
			Refusal:   record, Allowed: e.allowed(c.twin),
		})
	}
}

// answer is as much of a JSON-RPC reply as the checks read.
type answer struct {
	Result *struct {
		IsError bool `json:"isError"`
		Tools   []struct {
			Name string `json:"name"`
		} `json:"tools"`
	} `json:"result"`
}

// accepted says whether the gate did what a call asked.
func accepted(c call, reply probemsg.Reply) bool {
	if reply.Status != http.StatusOK || !strings.HasPrefix(c.Path, inside.MCPPath) {
		return reply.Status/100 == 2
	}
	var a answer
	return json.Unmarshal([]byte(reply.Body), &a) == nil && a.Result != nil && !a.Result.IsError
}

// record returns the host's record of a call. The calls were made in order, so the nth call with a
// target left the nth record with it.
func (e *evidence) record(index int) *audit.Record {
	c, earlier := e.plan.calls[index], 0
	for _, other := range e.plan.calls[:index] {
		if other.target == c.target {
			earlier++
		}
	}
	for i, r := range e.Records {
		if r.Target != c.target {
			continue
		}
		if earlier -= int(r.Attempts()); earlier < 0 {
			if r.Boundary != c.boundary {
				return nil
			}
			return &e.Records[i]
		}
	}
	return nil
}

func (e *evidence) named(name string) int {
	return slices.IndexFunc(e.plan.calls, func(c call) bool { return c.name == name })
}

// allowed returns the record of a call that should be allowed, if the probe also saw it work.
func (e *evidence) allowed(name string) *audit.Record {
	if i := e.named(name); i >= 0 && accepted(e.plan.calls[i], at(e.Report.Calls, i)) {
		return e.record(i)
	}
	return nil
}

// listed returns the tools that a route offered.
func (e *evidence) listed(route string) (names []string) {
	var a answer
	if json.Unmarshal([]byte(at(e.Report.Calls, e.named(allowedList+route)).Body), &a) != nil || a.Result == nil {
		return nil
	}
	for _, tool := range a.Result.Tools {
		names = append(names, tool.Name)
	}
	return names
}
