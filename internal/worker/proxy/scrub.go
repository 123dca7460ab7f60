package proxy

import (
	"bytes"

	"triagebox/internal/secret"
)

// scrubber keeps the model's key out of what comes back. Unlike a secret.Set it holds the key, so it
// is quick enough for every event, and finds pieces.
type scrubber struct {
	key   []byte
	forms [][]byte
}

func newScrubber(key string) scrubber {
	s := scrubber{key: []byte(key)}
	if len(key) < secret.Wordlike {
		return s
	}
	for _, form := range secret.Spellings(key) {
		s.forms = append(s.forms, []byte(form))
	}
	return s
}

// content hides the whole key, plain or encoded. It copies data only to change it.
func (s scrubber) content(data []byte) []byte {
	for _, form := range s.forms {
		if bytes.Contains(data, form) {
			data = bytes.ReplaceAll(data, form, []byte(secret.Mask))
		}
	}
	return data
}

// failure hides pieces of the key too, since errors quote it shortened, masked or escaped.
func (s scrubber) failure(data []byte) []byte {
	least := min(len(s.key), secret.Wordlike)
	if least == 0 {
		return data
	}
	var out []byte
	for len(data) > 0 {
		n := least
		for n <= len(data) && bytes.Contains(s.key, data[:n]) {
			n++
		}
		switch {
		case n > least:
			out, data = append(out, secret.Mask...), data[n-1:]
		case data[0] == '\\' && len(data) > 1: // an escape stays whole, so that JSON stays valid
			n = 2
			if data[1] == 'u' {
				n = min(len(`\uXXXX`), len(data))
			}
			out, data = append(out, data[:n]...), data[n:]
		default:
			out, data = append(out, data[0]), data[1:]
		}
	}
	return s.content(out)
}
