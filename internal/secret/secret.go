// Package secret finds credentials in text, and hides them.
package secret

import (
	"crypto/rand"
	"slices"
	"strings"
)

// Mask stands where a secret stood.
const Mask = "[REDACTED]"

// The lengths below which a value does not count as a secret.
const (
	// Short keeps a dummy such as "x" or "none" from matching every text.
	Short = 6
	// Wordlike also spares placeholders such as "ollama", where a match by chance would do harm.
	Wordlike = 8
)

// In reports whether text holds, as it is, any of the secrets that has at least shortest bytes.
func In(text string, shortest int, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= shortest && strings.Contains(text, s) })
}

// NewToken returns a random gate token.
func NewToken() string { return "tbx_" + rand.Text() + rand.Text() }
