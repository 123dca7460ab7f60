package proof

import (
	"testing"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/patch"
)

func TestWhatCountsAsAChangeOfCode(t *testing.T) {
	for _, c := range []struct {
		file, old, new, marker, command string
		counts                          bool
	}{
		{"a.go", "x := 1", "x := 1 // checked", "", "", false},
		{"a.go", "x := 1", "/* checked\n   twice */\nx := 1", "", "", false},
		{"a.py", "def f():", "def f():\n    \"\"\"Safe.\"\"\"", "", "", false},
		{"README.md", "Unsafe.", "Safe.", "", "", false},
		{"a_test.go", "x := 1", "x := 2", "", "", false},
		{"a.go", `http.Error(w, "wrong token", 401)`, `http.Error(w, "Wrong token! [E1]", 401)`, "wrong token", "", false},
		{"a.go", `const m = "wrong token"`, "const m = `wrong` + `, token`", "wrong token", "", false},
		{"a.py", `print("denied")`, `print('refused')`, "VULN", "app | grep -q denied && echo VULN", false},
		{"a.sh", "echo access denied", "echo go away", "access denied", "", false},
		{"a.sh", `echo "access denied"`, "", "access denied", "", false},
		{"a.sh", `[ -f "p/$1" ] || echo "no page $1"`, `[ -f "p/$1" ] || echo "gone ($1)"`, "no page", "", false},
		{"a.html", "<h1>Wrong token</h1>", "<h1>Sorry</h1>", "Wrong token", "", false},
		{"a.sh", `echo "access denied"`, "echo forbidden", "access denied", "", false},
		{"a.sh", `[ -f "p/$1" ] || { echo no such page; exit; }`, `[ -f "p/$1" ] || { echo gone; exit; }`, "no such page", "", false},
		{"a.sh", "<h1>Wrong token</h1>", "<h1>Sorry</h1>", "Wrong token", "", false},

		{"a.sh", `[ "$role" = "guest" ] && echo "granted"`, `[ "$role" = "admin" ] && echo "granted"`, "granted", "app guest", true},
		{"a.conf", "autoindex on", "autoindex off", "LEAK: autoindex on", "app | grep -q key && echo 'LEAK: autoindex on'", true},
		{"a.conf", "autoindex on", "autoindex off", "top-secret", "# with autoindex on\napp", true},
		{"a.go", `url := "http://a" // b`, `url := "https://a" // b`, "", "", true},
		{"a.yml", "# deny: all", "deny: all", "", "", true},
		{"a.sh", `echo "password is $pw"`, `echo "logged in"`, "password is", "", true},
		{"a.sh", `echo "DEBUG token=$token"`, "", "DEBUG token", "", true},
		{"a.py", `print("DEBUG token", token)`, "", "DEBUG token", "", true},
		{"a.sh", `echo "Content-Type: text/html"`, `echo "Content-Type: text/plain"`, "text/html", "", true},
		{"a.py", `h = hashlib.new("md5")`, `h = hashlib.new("sha256")`, "COLLISION", "python3 poc.py md5", true},
		{"a.py", `db.run("select a from t where " + w)`, `db.run("select a from t where b = ?", w)`, "a private row", "select a from", true},
		{"a.html", "<h1>Results for {{q|safe}}</h1>", "<h1>Results for {{q}}</h1>", "Results for <b>", "", true},
		{"a.html", "<h1>Results for {{ q | safe }}</h1>", "<h1>Results for {{ q | escape }}</h1>", "Results for <b>", "", true},
		{"a.conf", "allow_parent = true", "allow_parent = false", "top-secret", "app ../secret || true", true},
		{"a.conf", "Require all granted", "Require all denied", "top-secret", "echo access granted", true},
	} {
		block := patch.Block{Removed: []string{c.old + "\n"}, Added: []string{c.new + "\n"}}
		if c.new == "" {
			block.Added = nil
		}
		p := &prover{
			fix:   patch.Fix{patch.Change{Path: c.file, Old: c.old + "\n"}.With([]patch.Block{block})},
			trial: Trial{Reproducer: advisory.Reproducer{Sign: c.marker, Command: c.command}},
		}
		if got := p.fixChangesCode(); (got.status == advisory.Passed) != c.counts {
			t.Errorf("%s to %s: %s", c.old, c.new, got.detail)
		}
	}
}
