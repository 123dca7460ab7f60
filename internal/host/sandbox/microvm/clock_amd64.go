package microvm

import (
	"fmt"
	"time"
)

func timeStampCounter() uint64

// emulatedClock returns kernel arguments that give an emulated guest the rate of its clock, which is the
// host's time-stamp counter. On a busy host the guest fails to measure that itself, and then hangs.
func emulatedClock() string {
	start, first := readClocks()
	time.Sleep(20 * time.Millisecond)
	end, last := readClocks()
	kHz := int64(float64(last-first) / end.Sub(start).Seconds() / 1000)
	const ticksPerSecond = 250 // with a faster tick, the kernel's short delays only get longer
	return fmt.Sprintf("tsc_early_khz=%d tsc=reliable lpj=%d no_timer_check", kHz, kHz*1000/ticksPerSecond)
}

// readClocks takes the closest of a few pairs, since the thread may be paused between two readings.
func readClocks() (now time.Time, count uint64) {
	closest := ^uint64(0)
	for range 8 {
		before, at := timeStampCounter(), time.Now()
		if gap := timeStampCounter() - before; gap < closest {
			closest, now, count = gap, at, before
		}
	}
	return now, count
}
