package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	const secret = "s3cret/?>>> ~value"
	body := strings.Repeat("aB3", 12)
	hidden := map[string]string{ // the text, and the part that must go
		"?k=" + url.QueryEscape(secret):                    "s3cret",
		"/k/" + url.PathEscape(secret):                     "s3cret",
		secret + "-and-more":                               "and-more",
		"glpat" + "-" + body + ".01.abc":                   "abc",
		"ghp" + "_" + body:                                 body,
		"sk-" + "ant-" + body:                              body,
		"AKIA" + "IOSFODNN7EXAMPLE":                        "IOSF",
		"postgres://app:hunter@db/app":                     "hunter",
		"Authorization: Basic dXNlcjpwYXNzd29yZA==":        "dXNl",
		"PRIVATE-TOKEN: " + body:                           body,
		`"password": "hunter2hunter2"`:                     "hunter2",
		"DB_PASSWORD=hunter2hunter2":                       "hunter2",
		"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk":    "c2lnbmVk",
		"-----BEGIN RSA PRIVATE" + " KEY-----\nMIIB\nMIIC": "MIIC",
	}
	for _, user := range []string{"", "a:", "ab:x"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString([]byte(user + secret + "\n"))
			hidden[encoded] = encoded[8:14]
		}
	}
	for text, part := range hidden {
		if got := NewSet(Short, secret, "value-and-more").Redact(text); strings.Contains(got, part) || !strings.Contains(got, Mask) {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{
		`token := r.Header.Get("X-Admin-Token")`, `password = "${DB_PASSWORD_1}"`, "https://example.com:8080/a@b",
		"task-runner-configuration-v2-file", strings.Repeat("4f", 20), "Authorization: Bearer $TOKEN", "a true story",
	} {
		if got := NewSet(Short, "", "true").Redact(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestASetHidesASecretThatItDoesNotHold(t *testing.T) {
	const token = "glcbt-Zq81hxW0"
	sent, err := json.Marshal(NewSet(Short, token))
	var received Set
	if err != nil || json.Unmarshal(sent, &received) != nil {
		t.Fatal(err)
	}
	for _, form := range Spellings(token) {
		if strings.Contains(string(sent), form[:Short]) {
			t.Errorf("the set holds the start of %q", form)
		}
		if got := received.Hide("<" + form + ">"); got != "<"+Mask+">" {
			t.Errorf("%q became %q", form, got)
		}
	}
}

func TestTheShortestSecretIsTheCallersChoice(t *testing.T) {
	for shortest, want := range map[int]string{1: Mask + " " + Mask, Short: "abc " + Mask, Wordlike: "abc ollama"} {
		if got := NewSet(shortest, "abc", "ollama", "").Hide("abc ollama"); got != want {
			t.Errorf("from %d bytes: got %q", shortest, got)
		}
	}
}

func BenchmarkUnclosedKeys(b *testing.B) {
	for name, count := range map[string]int{"1x": 1000, "10x": 10000} {
		text := "-----END X-----" + strings.Repeat("-----BEGIN PRIVATE"+" KEY-----.", count)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Set{}.Redact(text)
			}
		})
	}
}
