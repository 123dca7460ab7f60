package gate

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/coreos/go-iptables/iptables"
	"golang.org/x/sync/errgroup"

	"triagebox/internal/netns"
)

// lockSeconds bounds the wait for the lock that the legacy back end shares with the whole host.
const lockSeconds = 30

// firewall loads and reads one family's rules in one namespace.
type firewall struct {
	family
	ns     netns.Namespace
	tables *iptables.IPTables
}

// load replaces the filter table in one transaction, which go-iptables can't do: it would start a
// process for each rule.
func (f *firewall) load(ctx context.Context) error {
	var steps errgroup.Group
	steps.Go(func() error {
		path, err := findProgram(f.program)
		if err != nil {
			return err
		}
		return f.ns.Enter(func() (err error) {
			f.tables, err = iptables.New(iptables.IPFamily(f.protocol), iptables.Path(path), iptables.Timeout(lockSeconds))
			return err
		})
	})
	steps.Go(func() error { return f.restore(ctx, f.rules) })
	return steps.Wait()
}

func (f *firewall) restore(ctx context.Context, rules []string) error {
	path, err := findProgram(f.program + "-restore")
	if err != nil {
		return err
	}
	return f.ns.Enter(func() error {
		cmd := exec.CommandContext(ctx, path, "--wait", strconv.Itoa(lockSeconds))
		cmd.Stdin = strings.NewReader(restoreInput(rules))
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s; the kernel needs its filter table and the NFLOG and REJECT targets",
				path, err, bytes.TrimSpace(out))
		}
		return nil
	})
}

// list returns every chain of the filter table, with counters.
func (f *firewall) list() (lines []string, err error) {
	err = f.ns.Enter(func() (err error) {
		// go-iptables lists one chain a process. With -v in the chain's place, one process lists them all.
		lines, err = f.tables.List("filter", "-v")
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the gate's %s rules: %w", f.name, err)
	}
	return lines, nil
}

// findProgram also looks in the sbin directories, which a service's PATH may lack.
func findProgram(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; run `apt-get install iptables` or `dnf install iptables-nft`", name)
}
