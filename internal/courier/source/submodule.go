package source

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"triagebox/internal/courier/couriermsg"
)

const (
	maxSubmoduleDepth = 5
	maxSubmodules     = 200
)

// A gitlink is the commit that a tree pins a submodule to.
type gitlink struct{ path, commit string }

func (c *checkout) planSubmodules(ctx context.Context, parent module, links []gitlink) error {
	if len(links) == 0 || !c.submodules {
		for _, link := range links {
			c.unfetched = append(c.unfetched, link.path)
		}
		return nil
	}
	addresses, err := submoduleAddresses(ctx, parent)
	if err != nil {
		return err
	}
	for _, link := range links {
		name := parent.prefix + link.path
		project, ok := submoduleProject(c.remote.base, parent.project, addresses[link.path])
		if !ok {
			c.foreign = append(c.foreign, name)
			continue
		}
		m := module{project: project, commit: link.commit, prefix: name + "/", depth: parent.depth + 1}
		if c.fetched++; c.fetched > maxSubmodules || m.depth > maxSubmoduleDepth {
			return fmt.Errorf("the source has more than %d submodules, or nests them more than %d deep: leave some out with source.exclude", maxSubmodules, maxSubmoduleDepth)
		}
		m.repo, err = c.remote.fetch(ctx, project, link.commit, filepath.Join(c.scratch, strconv.Itoa(c.fetched)), oneCommit)
		if errors.Is(err, couriermsg.ErrNoRef) { // the parent names this commit, so advice on TRIAGE_REF would mislead
			err = fmt.Errorf("%w: it is pinned to %s, which %s doesn't have", couriermsg.ErrNoRef, link.commit, project)
		}
		if err != nil {
			return fmt.Errorf("submodule %.200q, which source.exclude can leave out: %w", name, err)
		}
		if err := c.plan(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// submoduleAddresses maps each path in .gitmodules to its URL. Nothing else in that file is obeyed.
func submoduleAddresses(ctx context.Context, m module) (map[string]string, error) {
	in := invocation{repo: m.repo, args: []string{"config", "--no-includes", "--null", "--list", "--blob", m.commit + ":.gitmodules"}}
	out, err := in.output(ctx)
	if failed := (*gitError)(nil); errors.As(err, &failed) && mentions(failed.stderr, "unable to resolve config blob") {
		return map[string]string{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read .gitmodules of %s: %w", m.project, err)
	}
	values := map[string]string{}
	for entry := range strings.SplitSeq(out, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		values[key] = value
	}
	addresses := map[string]string{}
	for key, value := range values {
		if section, ok := strings.CutSuffix(key, ".path"); ok && strings.HasPrefix(key, "submodule.") {
			addresses[strings.TrimSuffix(value, "/")] = values[section+".url"]
		}
	}
	return addresses, nil
}
