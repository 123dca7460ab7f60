package sandbox

import (
	"fmt"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// seccompFilter is Docker's default allowlist for a process without capabilities, which refuses mounts and
// new namespaces. It knows the native architecture alone, so a 32-bit system call ends the process.
func seccompFilter() (*specs.LinuxSeccomp, error) {
	filter, err := seccomp.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		return nil, fmt.Errorf("build the seccomp filter: %w", err)
	}
	filter.Architectures = nil
	return filter, nil
}
