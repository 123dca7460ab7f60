//go:build !amd64

package sandbox

// emulatedClock is never reached: checkMicroVM refuses this architecture.
func emulatedClock() string { return "" }
