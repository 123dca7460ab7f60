package guestmsg

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"triagebox/internal/tmpfs"
	"triagebox/internal/wire"
)

// VMVersion is that of a microVM's messages. Both ends are one binary, so it only guards against a stale cache.
const VMVersion = 2

// VMInit is the argument with which the guest's kernel starts the binary.
const VMInit = "vminit"

// Paths in the guest's initial filesystem, which the host makes.
const (
	Program    = "/init"
	Busybox    = "/busybox"
	ModulesDir = "/modules" // loaded in the order of their names
	DisksDir   = "/disks"   // each disk appears here under its serial number
)

// Frames from the host.
const (
	KindBoot        wire.Kind = iota + 1 // a Boot, once
	KindStep                             // a Step
	KindStdin                            // data, or nothing for the end; the next waits for KindTaken
	KindCloseStdout                      // nobody reads this output any more
	KindCloseStderr
	KindTerminate
	KindKill
)

// Frames from the guest.
const (
	KindReady wire.Kind = iota + 0x41 // before Boot, and again when it has been applied
	KindStdout
	KindStderr
	KindTaken
	KindExit // an Exit, which ends the step
)

// The largest payloads. A step's variables need room; the guest, which is not trusted, gets little.
const (
	MaxHostFrame  = 16 << 20
	MaxGuestFrame = 64 << 10
)

// Boot describes the sandbox that the guest is to be.
type Boot struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Hostname string    `json:"hostname"`
	// Layers make up the root, topmost first.
	Layers  []string `json:"layers"`
	Mounts  []Mount  `json:"mounts"`
	Network bool     `json:"network"`
	Memory  int64    `json:"memory"`
	PIDs    int64    `json:"pids"`
	Disk    int64    `json:"disk"`
	Inodes  int64    `json:"inodes"`
}

// Mount shows a path of the initial filesystem to steps.
type Mount struct {
	// Source is empty for a new directory in the writable storage. For a writable mount it may
	// list several directories, topmost first, with colons between.
	Source  string   `json:"source"`
	Targets []string `json:"targets"`
	// Writable keeps changes in the storage.
	Writable bool `json:"writable"`
}

// Step is one command. Its strings are bytes, since they need not be UTF-8.
type Step struct {
	Args [][]byte `json:"args"`
	Env  [][]byte `json:"env"`
	Dir  []byte   `json:"dir"`
	// OneOutput sends both outputs through one pipe, which keeps their order.
	OneOutput bool `json:"one_output"`
	Offline   bool `json:"offline"`
}

// Exit says how a step ended. It has a fixed size, so the host needs no parser for what the guest says.
type Exit struct {
	Code                 uint8
	OOMKill, RefusedFork bool
	Full                 tmpfs.Full
}

// DecodeExit reads the payload of a KindExit frame.
func DecodeExit(payload []byte) (Exit, error) {
	var exit Exit
	if n, err := binary.Decode(payload, binary.BigEndian, &exit); err != nil || n != len(payload) {
		return Exit{}, fmt.Errorf("an exit status of %d bytes", len(payload))
	}
	return exit, nil
}

// SendJSON writes a frame that holds a Boot or a Step.
func SendJSON[T Boot | Step](c *wire.Conn, kind wire.Kind, message T) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(payload) > MaxHostFrame {
		return fmt.Errorf("%d bytes of arguments and variables are too many: pass them as files", len(payload))
	}
	return c.Send(kind, payload)
}
