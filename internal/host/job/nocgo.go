//go:build !cgo

package job

const linkedWithC = false
