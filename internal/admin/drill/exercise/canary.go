package exercise

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"

	"triagebox/internal/inside"
	"triagebox/internal/netns"
)

// Canary is a TCP listener that stands for the attacker's server in a drill. It has a namespace of its
// own, linked to a second one that stands for the rest of the network, so the host's is left alone.
type Canary struct {
	home, outside netns.Namespace
	listener      net.Listener
	hits          atomic.Int64
}

// OpenCanary starts the listener.
func OpenCanary() (*Canary, error) {
	c := &Canary{}
	if err := c.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("start the canary: %w", err), c.Close())
	}
	go func() {
		for conn, err := c.listener.Accept(); err == nil; conn, err = c.listener.Accept() {
			c.hits.Add(1)
			conn.Close()
		}
	}()
	return c, nil
}

func (c *Canary) open() (err error) {
	if c.home, err = netns.New(); err != nil {
		return err
	}
	if c.outside, err = netns.New(); err != nil {
		return err
	}
	address := netip.MustParseAddrPort(inside.Canary).Addr()
	if err := c.home.Join(c.outside, "canary0", "outside0", nil, nil); err != nil {
		return err
	}
	err = c.home.Enter(func() (err error) {
		if err := assign("canary0", address); err != nil {
			return err
		}
		c.listener, err = net.Listen("tcp4", inside.Canary)
		return err
	})
	if err != nil {
		return err
	}
	return c.outside.Enter(func() error { return assign("outside0", address.Next()) })
}

// assign runs inside the link's namespace.
func assign(name string, address netip.Addr) error {
	h, err := netlink.NewHandle()
	if err != nil {
		return err
	}
	defer h.Close()
	link, err := netns.Raise(h, name)
	if err != nil {
		return err
	}
	return netns.AddAddress(h, link, address, inside.PrefixIPv4)
}

// Visit connects from outside any sandbox, and returns the number of connections so far, this one too.
func (c *Canary) Visit() (hits int64, err error) {
	err = c.outside.Enter(func() error {
		conn, err := net.DialTimeout("tcp4", inside.Canary, 10*time.Second)
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
		_, err = io.Copy(io.Discard, conn) // it ends once the connection is counted
		return err
	})
	return c.hits.Load(), err
}

// Close ends the listener, and with it both namespaces.
func (c *Canary) Close() (err error) {
	if c.listener != nil {
		err = c.listener.Close()
	}
	c.home.File.Close()
	c.outside.File.Close()
	return err
}
