package secret

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Set recognises secrets, plain or encoded, by their digests. So a process can hide credentials that it
// must not hold. The zero Set is empty.
type Set struct {
	// Window is how many bytes at a spelling's start make its key.
	Window    int
	Spellings map[uint16][]Spelling
}

// Spelling is one way to write a secret.
type Spelling struct {
	Size   int
	Digest [sha256.Size]byte
}

// NewSet leaves out the secrets with fewer than shortest bytes.
func NewSet(shortest int, secrets ...string) Set {
	set := Set{Window: max(min(shortest, Short), 1), Spellings: map[uint16][]Spelling{}}
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) < max(shortest, 1) {
			continue
		}
		for _, form := range Spellings(secret) {
			if len(form) < len(secret) {
				continue
			}
			key, s := keyOf(form[:set.Window]), Spelling{len(form), sha256.Sum256([]byte(form))}
			if !slices.Contains(set.Spellings[key], s) {
				set.Spellings[key] = append(set.Spellings[key], s)
			}
		}
	}
	return set
}

// Spellings lists the forms in which programs print a secret and servers echo it.
func Spellings(secret string) []string {
	quoted, _ := json.Marshal(secret) // a string always marshals
	query, digits := url.QueryEscape(secret), hex.EncodeToString([]byte(secret))
	all := []string{
		secret, string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(secret, "/", `\/`),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(secret), digits, strings.ToUpper(digits),
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(secret)))
		// Within a longer base64 text a secret has one of three alignments. The characters at each end also
		// depend on its neighbours, and are left out.
		for shift := range 3 {
			data := []byte(strings.Repeat("\x00", shift) + secret)
			all = append(all, encoding.EncodeToString(data)[(shift*8+5)/6:len(data)*8/6])
		}
	}
	// The longest first, so that whoever replaces them in order leaves no end behind.
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// keyOf spares nearly every position of a text the cost of a digest, and is too short to give the bytes away.
func keyOf(start string) (key uint16) {
	for i := range len(start) {
		key = key*251 + uint16(start[i])
	}
	return key
}

type span struct{ from, to int }

func (s Set) find(text string) (found []span) {
	if len(s.Spellings) == 0 {
		return nil
	}
	for at := 0; at+s.Window <= len(text); at++ {
		for _, want := range s.Spellings[keyOf(text[at:at+s.Window])] {
			if end := at + want.Size; end <= len(text) && sha256.Sum256([]byte(text[at:end])) == want.Digest {
				found = append(found, span{at, end})
			}
		}
	}
	return found
}

// Hide masks the set's secrets.
func (s Set) Hide(text string) string { return mask(text, s.find(text)) }

// Redact masks the set's secrets, and anything else that is shaped like a credential.
func (s Set) Redact(text string) string { return mask(text, append(s.find(text), shaped(text)...)) }

// mask takes matches in the original text, so that of two secrets that overlap neither leaves a part behind.
func mask(text string, found []span) string {
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	var out strings.Builder
	done := 0
	for _, f := range found {
		if f.from >= done {
			out.WriteString(text[done:f.from] + Mask)
		}
		done = max(done, f.to)
	}
	return out.String() + text[done:]
}
