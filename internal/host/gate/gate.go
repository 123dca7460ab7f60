// Package gate builds the only network that a sandbox has: two nameless namespaces joined by one veth
// pair, with iptables rules and listening sockets on the far side. It never reads those sockets.
// Package netpolicy is its public face, and shows how to use it.
package gate

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"

	"triagebox/internal/netns"
	"triagebox/internal/sockets"
)

// Gate is one job's pair of namespaces, and its rules.
type Gate struct {
	gate, sandbox netns.Namespace
	firewalls     [2]firewall // IPv4, IPv6
	sockets       sockets.Set
	// loading is closed once loaded or loadErr is set.
	loading chan struct{}
	loaded  Rules
	loadErr error
}

// Open builds a gate, and fails unless the rules that it reads back are those that it loaded.
func Open(ctx context.Context) (*Gate, error) {
	g, err := Start(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := g.Loaded(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Start is Open without the wait for the rules, which the kernel takes tens of milliseconds to commit.
// The gate has no way out even then, but it records nothing: run no untrusted code behind it until
// [Gate.Loaded] has succeeded.
func Start(ctx context.Context) (*Gate, error) {
	gate, err := netns.New()
	if err != nil {
		return nil, setUpError(err)
	}
	g := &Gate{gate: gate, loading: make(chan struct{})}
	go func() {
		defer close(g.loading)
		if err := g.load(ctx); err != nil {
			g.loadErr = setUpError(err)
		}
	}()
	if err := g.link(); err != nil {
		return nil, errors.Join(setUpError(err), g.Close())
	}
	return g, nil
}

func setUpError(err error) error { return fmt.Errorf("set up the gate: %w", err) }

func (g *Gate) link() (err error) {
	if g.sandbox, err = netns.New(); err != nil {
		return err
	}
	if err := connect(g.gate, g.sandbox); err != nil {
		return err
	}
	return g.gate.Enter(func() error { return openSockets(&g.sockets) })
}

func (g *Gate) load(ctx context.Context) (err error) {
	var steps errgroup.Group
	for i, f := range families() {
		g.firewalls[i] = firewall{family: f, ns: g.gate}
		steps.Go(func() error { return g.firewalls[i].load(ctx) })
	}
	if err := steps.Wait(); err != nil {
		return err
	}
	if g.loaded, err = g.read(ctx); err != nil {
		return err
	}
	return g.loaded.Check()
}

// Sandbox returns the network namespace to run the sandbox in. The gate owns the file.
func (g *Gate) Sandbox() *os.File { return g.sandbox.File }

// Sockets returns the gate's listening sockets. The gate owns the files.
func (g *Gate) Sockets() sockets.Set { return g.sockets }

// Loaded waits until the rules are loaded, and returns the read-back that was checked.
func (g *Gate) Loaded() (Rules, error) {
	<-g.loading
	return g.loaded, g.loadErr
}

// Rules reads the rules and their counters from the kernel.
func (g *Gate) Rules(ctx context.Context) (Rules, error) {
	if _, err := g.Loaded(); err != nil {
		return Rules{}, err
	}
	return g.read(ctx)
}

func (g *Gate) read(ctx context.Context) (Rules, error) {
	if err := context.Cause(ctx); err != nil {
		return Rules{}, err
	}
	var (
		lists, others [2][]string
		reads         errgroup.Group
	)
	for i := range g.firewalls {
		reads.Go(func() (err error) {
			lists[i], err = g.firewalls[i].list()
			return err
		})
	}
	reads.Go(func() error {
		return g.gate.Enter(func() (err error) {
			others, err = otherTables()
			return err
		})
	})
	if err := reads.Wait(); err != nil {
		return Rules{}, err
	}
	v4, refused4 := parseListing(lists[0])
	v6, refused6 := parseListing(lists[1])
	return Rules{IPv4: append(v4, others[0]...), IPv6: append(v6, others[1]...), Refused: refused4 + refused6}, nil
}

// Close releases the gate's descriptors. It is safe to repeat.
func (g *Gate) Close() error {
	<-g.loading
	s := g.sockets
	var errs []error
	for _, f := range []*os.File{s.Proxy, s.DNSUDP, s.DNSTCP, s.NFLOG, g.sandbox.File, g.gate.File} {
		if f == nil {
			continue
		}
		if err := f.Close(); !errors.Is(err, os.ErrClosed) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
