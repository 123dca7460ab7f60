// Package layer runs the policy's fetch or build in a sandbox, and packs what it wrote.
package layer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"triagebox/internal/diagnose"
	"triagebox/internal/guest"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// Main is the "layer" step. It returns the exit code.
func Main(stdin io.Reader, stdout, stderr io.Writer) int {
	if err := makeLayer(stdin, stdout); err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	return 0
}

func makeLayer(stdin io.Reader, stdout io.Writer) error {
	var step guestmsg.Layer
	in := json.NewDecoder(stdin)
	if err := in.Decode(&step); err != nil {
		return fmt.Errorf("can't read the step: %w", err)
	}
	if step.Fetch {
		if err := writeLocks(inside.Work, in, step.Registries); err != nil {
			return fmt.Errorf("can't write the lock files: %w", err)
		}
	}
	dirs := map[string]string{guestmsg.LayerWork: inside.Work, guestmsg.LayerHome: inside.Home}
	if step.Discard {
		return run(script(step), func() {})
	}
	var before listing
	// Setup runs again in every sandbox, so what it writes is no part of the layer.
	if err := run(script(step), func() { before = list(dirs) }); err != nil {
		return err
	}
	after := list(dirs)
	if step.Fetch { // nothing lies under its layer
		maps.DeleteFunc(before, func(name string, _ state) bool { return after[name] == state{} })
	}
	return pack(stdout, before, after)
}

// script is one shell, so that the setup's exports and servers last. After the setup, it says so on
// descriptor 3 and waits for descriptor 4 to close.
func script(step guestmsg.Layer) string {
	setup := "{ :\n" + step.Setup + "\n} 3>&- 4<&-"
	if step.NoSource { // it may fail, even as a shell does on a missing "." file, but its exports may still be needed
		setup = "command eval " + guestmsg.Quote(step.Setup) + " 3>&- 4<&- >/dev/null 2>&1 || true"
	}
	lines := []string{
		guest.Strict,
		guestmsg.WithSetup(setup, inside.Work), "echo >&3; read -r _ <&4 || true; exec 3>&- 4<&-",
	}
	for _, r := range slices.Backward(step.Registries) {
		lines = append(lines, fmt.Sprintf("url=%s; export %s=$url", guestmsg.Quote(r.Gate), r.Variable), policy.FindToolchain(r.Kind).Client)
	}
	// Under set -e a subshell's status counts even if the command ends in "a && b".
	lines = append(lines, "( :", step.Command, ")")
	if !step.Cold {
		lines = append(lines, "( set +e", policy.FindToolchain(step.Toolchain).Warm, ") >/dev/null 2>&1 || true")
	}
	return strings.Join(lines, "\n")
}

func run(script string, afterSetup func()) error {
	shell, err := guest.Shell()
	if err != nil {
		return err
	}
	ready, theirReady, err := os.Pipe()
	if err != nil {
		return err
	}
	theirWait, wait, err := os.Pipe()
	if err != nil {
		return err
	}
	output := &text.Ends{Head: 16 << 10, Tail: 48 << 10}
	cmd := exec.Command(shell, "-c", script)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = output, output, []*os.File{theirReady, theirWait}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = 200 * time.Millisecond // a server may keep the output open
	if err := errors.Join(cmd.Start(), theirReady.Close(), theirWait.Close()); err != nil {
		return err
	}
	n, _ := ready.Read(make([]byte, 1))
	if n > 0 {
		afterSetup()
	}
	_ = wait.Close()
	_ = cmd.Wait()                                      // the exit code says it all
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // so that the files hold still
	switch code := cmd.ProcessState.ExitCode(); {
	case n == 0:
		return failure("the policy's setup ended it", code, output.String())
	case code != 0:
		return failure("it ended", code, output.String())
	}
	return nil
}

func failure(what string, code int, output string) error {
	lines := strings.FieldsFunc(text.Strip(output), func(r rune) bool { return r == '\n' })
	if len(lines) == 0 {
		return fmt.Errorf("%s with exit code %d, and printed nothing", what, code)
	}
	end := lines[max(len(lines)-30, 0):]
	return fmt.Errorf("%s with exit code %d: %s\n%s", what, code, diagnose.Cause(output), strings.Join(end, "\n"))
}
