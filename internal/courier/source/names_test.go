package source

import (
	"net/url"
	"testing"
)

func TestSubmoduleProject(t *testing.T) {
	base := &url.URL{Scheme: "https", Host: "git.example.com", Path: "/gitlab"}
	for address, want := range map[string]string{
		"../lib.git":      "team/lib",
		"../../other/lib": "other/lib",
		"https://git.example.com/gitlab/a/b/c.git":        "a/b/c",
		"https://user:pw@GIT.example.com:443/gitlab/a/b/": "a/b",
		"git@git.example.com:a/b.git":                     "a/b",
		"ssh://git@git.example.com:2222/a/b.git":          "a/b",

		"":                                "",
		"../../../a/b.git":                "",
		"/srv/a/b.git":                    "",
		"file:///a/b":                     "",
		"ext::sh -c true":                 "",
		"https://git.example.com/a/b.git": "",
		"https://git.example.com:8443/gitlab/a/b":          "",
		"https://git.example.com/gitlab/../a/b":            "",
		"https://git.example.com/gitlab/a/b%3Fx":           "",
		"https://git.example.com/gitlab/a/-/b":             "",
		"https://git.example.com@other.invalid/gitlab/a/b": "",
		"https://git.example.com.other.invalid/gitlab/a/b": "",
	} {
		if got, ok := submoduleProject(base, "team/app", address); ok != (want != "") || ok && got != want {
			t.Errorf("%q gave %q, %t; want %q", address, got, ok, want)
		}
	}
}
