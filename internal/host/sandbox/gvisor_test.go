//go:build runtimes

package sandbox

import (
	"testing"

	"triagebox/internal/policy"
)

func onGVisor() testRuntime {
	return testRuntime{runtime: policy.GVisor, program: "runsc", ownKernel: true}
}

func TestGVisor(t *testing.T) { conformance(t, onGVisor()) }

func BenchmarkGVisor(b *testing.B) { benchmark(b, onGVisor()) }
