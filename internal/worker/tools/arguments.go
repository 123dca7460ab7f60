package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
)

// rules says what a call of one tool may hold.
type rules struct {
	tool     *policy.MCPTool
	pins     map[string]any
	hosts    []string // paths that only the host sets
	reportID string
}

func newRules(tool *policy.MCPTool, reportID string) rules {
	return rules{tool, tool.Pins(), tool.HostArguments(), reportID}
}

// admit returns the arguments of a call if the policy declares each of them, at every depth, and none
// contradicts a pin. Names match exactly, so a case variant is an undeclared field.
func (r rules) admit(raw []byte) (mcpclient.Object, error) {
	arguments, err := mcpclient.Decode(raw)
	if err != nil {
		return nil, err
	}
	return arguments, r.checkMembers("", arguments)
}

func (r rules) checkMembers(prefix string, object mcpclient.Object) error {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		path, value := prefix+name, object[name]
		pin, pinned := r.pins[path]
		switch {
		case name == "" || strings.ContainsAny(name, ".*"): // it would pass for a path
			return r.undeclared(path)
		case path == r.tool.ReportArgument:
			if value != r.reportID && value != json.Number(r.reportID) {
				return fmt.Errorf("%s names another report: this job may use only report %s", path, r.reportID)
			}
		case pinned:
			if !mcpclient.Equal(value, pin) {
				return fmt.Errorf("%s is pinned by the policy: leave it out", path)
			}
		case path == r.tool.IdempotencyArgument:
			delete(object, name) // the host's key replaces it
		case slices.Contains(r.tool.Fields, path+".*"):
		default:
			if err := r.checkValue(path, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r rules) checkValue(path string, value any) error {
	declared, holdsPin := slices.Contains(r.tool.Fields, path), holds(path, r.hosts)
	if !declared && !holdsPin && !holds(path, r.tool.Fields) {
		return r.undeclared(path)
	}
	object, isObject := value.(mcpclient.Object)
	list, isList := value.([]any)
	switch {
	case isObject:
		return r.checkMembers(path+".", object)
	case isList && !holdsPin:
		for _, item := range list {
			if err := r.checkValue(path, item); err != nil {
				return err
			}
		}
	case !declared && value != nil:
		// Some servers parse a string where they expect an object, and its members would go unchecked.
		return fmt.Errorf("%s must be an object", path)
	}
	return nil
}

func (r rules) undeclared(path string) error {
	return fmt.Errorf("the argument %.80q is not declared in the policy's fields for %s, which are: %s",
		path, r.tool.Name, cmp.Or(strings.Join(r.tool.Fields, ", "), "none"))
}

// holds reports whether one of paths lies inside path.
func holds(path string, paths []string) bool {
	return slices.ContainsFunc(paths, func(other string) bool { return strings.HasPrefix(other, path+".") })
}
