package environment

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"triagebox/internal/confine"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// locksFile holds the output of the step stepLocks, which only a fetch reads.
const locksFile = "locks"

func asJSON[T guestmsg.Layer | guestmsg.Selection](message T) io.Reader {
	data, _ := json.Marshal(message) // it is plain data
	return bytes.NewReader(data)
}

// keepLocks runs no code but our own, in the built-in image.
func (m *Maker) keepLocks(ctx context.Context, dir string, tree Tree, selection guestmsg.Selection) (label, error) {
	file, err := os.Create(filepath.Join(dir, locksFile))
	if err != nil {
		return label{}, err
	}
	defer file.Close()
	made, err := m.run(ctx, sandbox.Spec{ReadOnly: []sandbox.Mount{{Source: tree.Dir, Target: inside.Source}}}, stepLocks, asJSON(selection), file)
	size, seekErr := file.Seek(0, io.SeekCurrent)
	made.Size = policy.Size(size)
	return made, cmp.Or(err, seekErr, file.Sync())
}

// unpack streams what a fetch or a build wrote to a courier, which writes it in dir.
func (m *Maker) unpack(ctx context.Context, dir string, spec sandbox.Spec, input ...io.Reader) (label, error) {
	files := filepath.Join(dir, rootfs.LayerFiles)
	if err := os.Mkdir(files, 0o755); err != nil {
		return label{}, err
	}
	packed, packing, err := os.Pipe()
	if err != nil {
		return label{}, err
	}
	defer packing.Close()
	courier, err := errand.Start(couriermsg.UnpackLayer, errand.Options{Rights: confine.Rights{UID: rootfs.LayerUID, Write: files}, Job: m.Job, In: packed})
	if packed.Close(); err != nil {
		return label{}, err
	}
	var size policy.Size
	unpacked := make(chan error)
	go func() {
		var err error
		size, err = courier.Run(ctx, couriermsg.LayerRequest{Dir: files, MaxSize: 2 * m.Target.Disk, MaxFiles: 2 * m.Target.Inodes})
		unpacked <- err
	}()
	made, err := m.run(ctx, spec, "layer", io.MultiReader(input...), packing)
	packing.Close()
	// A courier that refuses the stream breaks the pipe, and a step that fails cuts the stream short.
	if refusal := <-unpacked; refusal != nil && (err == nil || errors.Is(err, syscall.EPIPE)) {
		err = fmt.Errorf("what it wrote can't be kept: %w", refusal)
	}
	made.Size = size
	return made, cmp.Or(err, checkParts(files))
}

// checkParts looks at the only two names that root will use. A mount would follow a link there.
func checkParts(files string) error {
	for _, part := range []string{guestmsg.LayerWork, guestmsg.LayerHome} {
		if info, err := os.Lstat(filepath.Join(files, part)); err != nil || !info.IsDir() {
			return fmt.Errorf("what it wrote can't be kept: %s is not a directory", part)
		}
	}
	return nil
}

// Try runs a command as a build is run, and keeps nothing.
func (m *Maker) Try(ctx context.Context, spec sandbox.Spec, step guestmsg.Layer) error {
	step.Discard = true
	_, err := m.run(ctx, spec, "layer", asJSON(step), io.Discard)
	return cmp.Or(context.Cause(ctx), err)
}

// run runs one of the guest's steps in a sandbox of its own.
func (m *Maker) run(ctx context.Context, spec sandbox.Spec, step string, input io.Reader, output io.Writer) (made label, err error) {
	box, err := m.Host.Open(spec)
	if err != nil {
		return made, err
	}
	defer box.Close()
	hash, complaint := sha256.New(), &text.Ends{Head: 16 << 10}
	result, err := box.Run(ctx, sandbox.Step{
		Args: guestmsg.Args(step), Stdin: input, Stdout: io.MultiWriter(output, hash), Stderr: complaint,
	})
	made.Digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	for _, mount := range slices.Concat(spec.ReadOnly, spec.Overlays) {
		made.Saw = append(made.Saw, mount.Target)
	}
	if spec.Network != nil {
		made.Saw = append(made.Saw, sawRegistries)
	}
	// After a limit, even a step that succeeds may have written less than it meant to.
	if at := slices.IndexFunc(result.Limits, func(l sandbox.Limit) bool { return l.Key != "cpus" }); err == nil && at >= 0 {
		err = errors.New(result.Limits[at].Message)
	}
	if err != nil || result.ExitCode == 0 {
		return made, err
	}
	lines := strings.SplitN(strings.TrimSpace(complaint.String()), "\n", 40)
	for _, line := range lines[1:] {
		m.Log("| %q", text.Line(line, 400))
	}
	return made, errors.New(cmp.Or(text.Line(lines[0], 400), fmt.Sprint("it ended with exit code ", result.ExitCode)))
}
