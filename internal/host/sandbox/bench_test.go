package sandbox

import "testing"

func BenchmarkRunc(b *testing.B) { benchmark(b, onRunc()) }

func benchmark(b *testing.B, r testRuntime) {
	config, spec, step := r.config(b), workspace(b), Step{Args: []string{"true"}}
	b.Run("job", func(b *testing.B) { // cgroup, sandbox, one step, teardown
		for b.Loop() {
			host := newHost(b, config)
			expect(b, openSandbox(b, host, spec), step, "")
			must(b, host.Close())
		}
	})
	b.Run("step", func(b *testing.B) {
		s := openSandbox(b, newHost(b, config), spec)
		for b.Loop() {
			expect(b, s, step, "")
		}
	})
}
