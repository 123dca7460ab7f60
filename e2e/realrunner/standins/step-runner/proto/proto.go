// Package proto lets `go mod tidy` load the runner's own tests.
package proto
