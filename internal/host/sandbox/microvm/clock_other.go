//go:build !amd64

package microvm

// emulatedClock is never reached: Check refuses this architecture.
func emulatedClock() string { return "" }
