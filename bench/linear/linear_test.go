package linear

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"
)

const (
	growth = 10
	// A quadratic row gives 100. Caches and the garbage collector take a linear one somewhat past 10.
	worstRatio = 25
)

// row makes an input of n repeats, and returns the work on it. usual is n at 1×, which leaves 10× within the limits.
type row struct {
	name    string
	usual   int
	prepare func(tb testing.TB, n int) (work func() error)
}

func rows() []row { return slices.Concat(reportRows, documentRows, advisoryRows, queueRows) }

func cpuTime(tb testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		tb.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure returns the CPU time of one run, in the best of three rounds. Other processes disturb that least.
func measure(tb testing.TB, work func() error) time.Duration {
	var rounds []time.Duration
	for range 3 {
		runtime.GC()
		began, runs := cpuTime(tb), 0
		for ; cpuTime(tb)-began < 50*time.Millisecond; runs++ {
			if err := work(); err != nil {
				tb.Fatal(err)
			}
		}
		rounds = append(rounds, (cpuTime(tb)-began)/time.Duration(max(runs, 1)))
	}
	return slices.Min(rounds)
}

func BenchmarkGrowth(b *testing.B) {
	for _, r := range rows() {
		b.Run(r.name, func(b *testing.B) {
			small, large := measure(b, r.prepare(b, r.usual)), measure(b, r.prepare(b, growth*r.usual))
			ratio := float64(large) / float64(small)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(small.Seconds()*1e3, "ms-at-1×")
			b.ReportMetric(large.Seconds()*1e3, fmt.Sprintf("ms-at-%d×", growth))
			if b.ReportMetric(ratio, "ratio"); ratio > worstRatio {
				b.Errorf("%d times the input took %.0f times as long: %v against %v", growth, ratio, large, small)
			}
		})
	}
}

// A row whose input is refused would measure nothing.
func TestEachRowDoesItsWork(t *testing.T) {
	for _, r := range rows() {
		if err := r.prepare(t, min(r.usual, 20))(); err != nil {
			t.Errorf("%s: %v", r.name, err)
		}
	}
}
