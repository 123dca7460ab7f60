package sandbox

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// cachedVersion saves each job a start of the runtime. An entry holds until the program's file changes.
func cachedVersion(program, stateDir string) (string, error) {
	var stat unix.Stat_t
	if stateDir == "" || unix.Stat(program, &stat) != nil {
		return askVersion(program)
	}
	key := fmt.Sprintf("%s %d %d %d\n", program, stat.Ino, stat.Size, stat.Ctim.Nano())
	cache := filepath.Join(stateDir, "runtime.version")
	if data, err := os.ReadFile(cache); err == nil {
		// The last newline shows that the entry was written whole.
		if entry, ok := strings.CutPrefix(string(data), key); ok && strings.Index(entry, "\n") == len(entry)-1 && len(entry) > 1 {
			return strings.TrimSpace(entry), nil
		}
	}
	version, err := askVersion(program)
	if err == nil {
		_ = os.WriteFile(cache, []byte(key+version+"\n"), 0o600) // the next job asks again
	}
	return version, err
}

func askVersion(program string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), 30*time.Second, errors.New("it did not answer in 30 seconds"))
	defer cancel()
	out, err := exec.CommandContext(ctx, program, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s --version failed: %w", program, err)
	}
	line, _, _ := strings.Cut(string(out), "\n")
	_, version, _ := strings.Cut(line, "version ")
	if version == "VERSION_MISSING" {
		version = moduleVersion(program)
	}
	if version == "" {
		return "", fmt.Errorf("%s --version named no version", program)
	}
	return strings.TrimSpace(version), nil
}

// moduleVersion serves a runsc from `go install`, which doesn't know its own version.
func moduleVersion(program string) string {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return ""
	}
	return info.Main.Version
}
