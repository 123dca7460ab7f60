package microvm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
	"triagebox/internal/testenv"
	"triagebox/internal/wire"
	"triagebox/netpolicy"
)

// hear runs a step against a guest that answers with these bytes.
func hear(said []byte) (out string, exit guestmsg.Exit, err error) {
	var stdout bytes.Buffer
	conn := wire.New(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(said), io.Discard}, guestmsg.MaxGuestFrame)
	exit, err = newExchange(conn, Step{Stdout: &stdout, Stderr: io.Discard}).run(context.Background(), func() {})
	return stdout.String(), exit, err
}

func frame(kind wire.Kind, payload string) string {
	var out bytes.Buffer
	_ = wire.New(&out, 0).Send(kind, []byte(payload))
	return out.String()
}

func exitFrame() string { return frame(guestmsg.KindExit, "\x07"+strings.Repeat("\x00", 4)) }

func TestAGuestCanOnlyChooseItsOutputAndExitStatus(t *testing.T) {
	out, exit, err := hear([]byte(frame(guestmsg.KindStdout, "hello") + strings.Repeat(frame(guestmsg.KindTaken, ""), 9) + exitFrame()))
	if out != "hello" || exit.Code != 7 || err != nil {
		t.Errorf("got %q, %+v, %v", out, exit, err)
	}
	for said, want := range map[string]string{
		"": "stopped answering",
		frame(guestmsg.KindStdout, "cut short")[:8]:      "stopped answering",
		string(guestmsg.KindStdout) + "\xff\xff\xff\xff": "over the limit",
		frame(guestmsg.KindStep, "{}"):                   "unknown kind",
		frame(guestmsg.KindExit, "\x00"):                 "exit status of 1 bytes",
	} {
		if out, _, err := hear([]byte(said)); out != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %q, %v", said, out, err)
		}
	}
}

func FuzzGuestFrames(f *testing.F) {
	f.Add([]byte(frame(guestmsg.KindStdout, "a") + frame(guestmsg.KindTaken, "") + exitFrame()))
	f.Fuzz(func(t *testing.T, said []byte) {
		out, exit, err := hear(said)
		if len(out) > len(said) || err == nil && !bytes.Contains(said, []byte(exitFrame()[:5])) {
			t.Errorf("got %q, %+v, %v", out, exit, err)
		}
	})
}

func TestAGuestThatIgnoresACancelIsHungUpOn(t *testing.T) {
	for _, reads := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs := net.Pipe()
			heard := make(chan []wire.Kind)
			go func() {
				var kinds []wire.Kind
				for conn := wire.New(theirs, guestmsg.MaxHostFrame); reads; {
					kind, _, err := conn.Receive()
					if err != nil {
						break
					}
					kinds = append(kinds, kind)
				}
				heard <- kinds
			}()
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			_, err := newExchange(wire.New(ours, guestmsg.MaxGuestFrame), Step{Stdout: io.Discard}).run(ctx, func() { ours.Close() })
			kinds := <-heard
			if !errors.Is(err, ErrKilled) || reads && (!slices.Contains(kinds, guestmsg.KindTerminate) || !slices.Contains(kinds, guestmsg.KindKill)) {
				t.Errorf("got %v after frames %v", err, kinds)
			}
		})
	}
}

// The test holds the tap as root in a guest does, and writes frames of its own making.
func TestAnUnpluggedGuestCannotReachTheGate(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "iptables")
	gate, err := netpolicy.Open(t.Context())
	must(t, err)
	defer gate.Close()
	link, err := newTapLink(gate.Sandbox())
	must(t, err)
	defer link.close()

	to, _ := net.ParseMAC(inside.GateMAC)
	from, _ := net.ParseMAC(inside.SandboxMAC)
	const virtioHeader, udp = 10, "\x13\x88\x00\x7b\x00\x08\x00\x00"
	packet := slices.Concat[[]byte](make([]byte, virtioHeader), to, from, []byte("\x86\xdd\x60\x00\x00\x00\x00\x08\x11\x40"),
		net.ParseIP(inside.SandboxIPv6), net.ParseIP(inside.DecoyIPv6), []byte(udp))
	send := func(wantErr error, wantRefused int64) {
		t.Helper()
		_, sendErr := link.device.Write(packet)
		rules, err := gate.Rules(t.Context())
		if must(t, err); !errors.Is(sendErr, wantErr) || rules.Refused != wantRefused {
			t.Errorf("sending gave %v, and the gate has seen %d packets", sendErr, rules.Refused)
		}
	}
	send(unix.EIO, 0)
	must(t, link.plug())
	send(nil, 1)
	must(t, link.unplug())
	send(unix.EIO, 1)
}

func TestOnlyThePolicysMountsAreCached(t *testing.T) {
	sources, _ := layOut(rootfs.Spec{
		ReadOnly: []rootfs.Mount{
			{Source: "/a", Target: inside.Source}, {Source: "/b", Target: inside.Report},
			{Source: "/state/jobs/c", Target: "/c"}, {Source: "/state-of-the-art", Target: "/d"},
		},
		Overlays: []rootfs.Mount{{Source: "/a", Target: inside.Work}, {Source: "/e", Target: "/e"}},
	}, "/state/")
	if !slices.Equal(rootfs.Sources(sources[jobDisk]), []string{"/a", "/b", "/state/jobs/c", "/e"}) || !slices.Equal(rootfs.Sources(sources[mountsDisk]), []string{"/state-of-the-art"}) {
		t.Errorf("got %v", sources)
	}
}

func TestMediaCache(t *testing.T) {
	state := t.TempDir()
	cache, builds := newMediaCache(state), 0
	get := func(key, version string, failure error) {
		t.Helper()
		file, err := cache.open(t.Context(), key, version, func(out *os.File) error {
			builds++
			_, err := out.WriteString(version)
			return errors.Join(err, failure)
		})
		defer rootfs.CloseAll(file)
		if content, _ := io.ReadAll(file); !errors.Is(err, failure) || err == nil && string(content) != version {
			t.Errorf("got %q, %v", content, err)
		}
	}
	want := func(wantBuilds, wantFiles int) {
		t.Helper()
		if files, _ := os.ReadDir(cache.dir); builds != wantBuilds || len(files) != wantFiles {
			t.Errorf("%d builds left %v", builds, files)
		}
	}
	get("mounts", "1", unix.ENOSPC)
	want(1, 0)
	get("mounts", "1", nil)
	get("mounts", "1", nil)
	want(2, 1)
	get("mounts", "2", nil)
	get(imageKey("kept"), "kept", nil)
	get(imageKey("removed"), "removed", nil)
	want(5, 3)
	must(t, Prune(state, []string{"kept"}))
	get(imageKey("kept"), "kept", nil)
	want(5, 2)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
