package analysis

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/sys/unix"
)

func writeTree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// project writes a small tree in many languages.
func project(t testing.TB) (dir string, files map[string]string) {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/project.txt")
	if err != nil {
		t.Fatal(err)
	}
	files = map[string]string{}
	for _, f := range archive.Files {
		files[f.Name] = string(f.Data)
	}
	return writeTree(t, files), files
}

func analyze(t testing.TB, dir, report string) *Result {
	t.Helper()
	result, err := Analyze(t.Context(), dir, report)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestFirstLead(t *testing.T) {
	dir, _ := project(t)
	for name, c := range map[string]struct{ report, want string }{
		"prose only": {"Zip slip\n\nEntries of an uploaded archive are extracted outside of the destination directory.", "server/archive.go:14 Unpacker.extractEntry"},
		"symbol":     {"Crash\n\nSomething is wrong in Unpacker.checkQuota.", "server/archive.go:19 Unpacker.checkQuota"},
		"Go trace": {"panic: boom\n\ngoroutine 1 [running]:\nexample.com/shop/server.(*Unpacker).checkQuota(0xc000, {0x1})\n" +
			"\t/home/u/shop/server/archive.go:20 +0x1d\nexample.com/shop/server.routes.func1(...)\n\t/home/u/shop/server/routes.go:4\n", "server/archive.go:20 Unpacker.checkQuota"},
		"Python trace": {"Traceback (most recent call last):\n  File \"/srv/app/views.py\", line 5, in show\n    x()\n" +
			"  File \"C:\\srv\\app\\db.py\", line 4, in find_order\n    y()\nKeyError: 1", "app/db.py:4 Orders.find_order"},
		"Java trace": {"java.lang.NullPointerException\n\tat java.base/java.util.Objects.hash(Objects.java:3)\n\tat com.example.shop.Tokens.verify(Tokens.java:7)",
			"src/main/java/com/example/shop/Tokens.java:7 Tokens.verify"},
		"JavaScript trace":      {"TypeError: x\n    at async Object.mergeDeep [as merge] (/app/web/merge.js:3:9)\n    at node:internal/main:1:1", "web/merge.js:3 mergeDeep"},
		"Firefox trace":         {"mergeDeep@https://shop.test/web/merge.js:3:9", "web/merge.js:3 mergeDeep"},
		"Ruby trace":            {"/srv/lib/mailer.rb:4:in 'block in Mailer#deliver': boom\n\tfrom /usr/lib/ruby/3.1/a.rb:1:in `each'", "lib/mailer.rb:4 Mailer.deliver"},
		"sanitiser trace":       {"==1==ERROR: AddressSanitizer\n    #0 0x4f5 in read_chunk(char*, int) /build/native/png.c:8:5", "native/png.c:8 read_chunk"},
		"trace of another tree": {"    #0 0x4f5 in read_chunk /build/native/png.c:1:5", "native/png.c:4 read_chunk"},
		"quoted code":           {"See:\n```\n12:  memcpy( out,data, length );  // here\n```", "native/png.c:8 read_chunk"},
		"link":                  {"See https://git.test/shop/shop/-/blob/main/web/merge.js#L2-4", "web/merge.js:2 mergeDeep"},
		"PHP trace":             {"#0 /srv/shop/php/Cart.php(5): Shop\\Cart->addLine(false)\n#1 /srv/shop/index.php(2): Shop\\Cart->total()", "php/Cart.php:5 Cart.total"},
		".NET trace":            {"   at Shop.Lexer.Peek(Int32 at) in D:\\my work\\net\\Lexer.cs:line 5", "net/Lexer.cs:5 Lexer.Peek"},
		"Rust trace":            {"  0: core::panicking::panic\n     at /rustc/ab12/library/core/src/wire.rs:1:5\n  1: shop::Reader::decode_varint\n     at ./core/wire.rs:3:9", "core/wire.rs:3 Reader.decode_varint"},
		"Java's throws":         {"\tat com.example.shop.Loader.load(Loader.java:11)", "src/main/java/com/example/shop/Loader.java:11 Loader.load"},
		"odd path":              {"See `pages/(admin)/[user]/view.tsx`", "pages/(admin)/[user]/view.tsx:1 View"},
		"Rust":                  {"Integer overflow when the varint is decoded", "core/wire.rs:2 Reader.decode_varint"},
		"Japanese":              {"脆弱性の報告\n\nfind_order関数にSQLインジェクションがあります。", "app/db.py:3 Orders.find_order"},
	} {
		t.Run(name, func(t *testing.T) {
			result := analyze(t, dir, c.report)
			if lead := result.Leads[0]; fmt.Sprintf("%s:%d %s", lead.Path, lead.Line, lead.Function) != c.want {
				t.Errorf("want %s, got:\n%s", c.want, result.Describe())
			}
		})
	}
}

func TestOwnCodeOutranksItsCopies(t *testing.T) {
	const code = "package x\n\nfunc parseCookie(header string) {}\n"
	files := map[string]string{"z/cookie.go": code, "a/cookie.go": "// Code generated. DO NOT EDIT.\n" + code}
	for _, name := range []string{"a/cookie_test.go", "vendor/a/cookie.go", "node_modules/a/cookie.go", "tests/cookie.go", "a/cookie.md", "examples/cookie.go"} {
		files[name] = code
	}
	leads := analyze(t, writeTree(t, files), "parseCookie trusts the cookie header").Leads
	if len(leads) != len(files) || leads[0].Path != "z/cookie.go" {
		t.Fatalf("leads: %+v", leads)
	}
	for _, lead := range leads[1:] {
		if lead.Score > 0.6 || !strings.HasPrefix(lead.Why[len(lead.Why)-1], "ranked lower") {
			t.Errorf("not ranked lower: %+v", lead)
		}
	}
}

func TestNamesWithDigits(t *testing.T) {
	const code = "func redirect(token string) {}\n"
	dir := writeTree(t, map[string]string{"gcs/client.go": code, "s3/client.go": code})
	if result := analyze(t, dir, "S3 token is sent after a redirect"); result.Leads[0].Path != "s3/client.go" || len(result.Mentions) > 0 {
		t.Error(result.Describe())
	}
}

func TestTheReportersProgramIsNoLead(t *testing.T) {
	dir := writeTree(t, map[string]string{"main.go": "func main() {}\n", "cookie.go": "func parse(cookie string) {}\n"})
	if result := analyze(t, dir, "A long cookie crashes the parser. Run my main.go to see."); result.Leads[0].Path != "cookie.go" {
		t.Error(result.Describe())
	}
}

func TestHostileTree(t *testing.T) {
	const code = "func takeSecret() {}\n"
	outside := writeTree(t, map[string]string{"secret.go": code})
	dir := writeTree(t, map[string]string{
		"binary.go":             "\x00" + code,
		"huge.go":               code + strings.Repeat("x\n", maxFileSize/2),
		".git/packed.go":        code,
		"evil\n1. \x1b[2Jx.go":  "func readSecret() {} \x1b[2J\n",
		"wide.cs":               "\xff\xfes\x00e\x00c\x00r\x00e\x00t\x00\n\x00",
		"largest.js":            strings.Repeat("secret( ", maxFileSize/8),
		"empty/stealSecret.txt": "",
	})
	if err := errors.Join(
		os.Symlink(outside, filepath.Join(dir, "dir")),
		os.Symlink(filepath.Join(outside, "secret.go"), filepath.Join(dir, "link.go")),
		os.Symlink(".", filepath.Join(dir, "loop")),
		unix.Mkfifo(filepath.Join(dir, "pipe.go"), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	result := analyze(t, dir, "takeSecret() in dir/secret.go and link.go")
	if result.Files != 4 || result.Skipped != 2 || len(result.Leads) != 3 || len(result.Mentions) != 3 {
		t.Errorf("got %+v", result)
	}
	for _, m := range result.Mentions {
		if m.Status == Found {
			t.Errorf("found %+v", m)
		}
	}
	if described := result.Describe(); strings.Contains(described, "\x1b") || strings.Count(described, "\n1. ") != 1 {
		t.Errorf("a file's name forged output: %q", described)
	}
}

func TestLimitsAreStated(t *testing.T) {
	dir, _ := project(t)
	var report strings.Builder
	for i := 0; report.Len() <= maxText; i++ {
		fmt.Fprintf(&report, "call_%d() ", i)
	}
	if result := analyze(t, dir, report.String()); len(result.Mentions) != maxClaims || result.Unchecked < 10_000 || len(result.Notices) != 1 {
		t.Errorf("%d mentions, notices %q", len(result.Mentions), result.Notices)
	}
}

func TestNothingToGoOn(t *testing.T) {
	dir, _ := project(t)
	for _, c := range [][2]string{{dir, ""}, {dir, "xyzzy"}, {t.TempDir(), "checkQuota"}} {
		if result := analyze(t, c[0], c[1]); len(result.Leads) != 0 || !strings.Contains(result.Describe(), "No file matches") {
			t.Errorf("%q: %s", c[1], result.Describe())
		}
	}
}

func TestErrors(t *testing.T) {
	if _, err := Analyze(t.Context(), filepath.Join(t.TempDir(), "none"), "x"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("missing directory: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Analyze(ctx, t.TempDir(), "x"); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

// FuzzAnalyze checks that any report and file give a repeatable result whose
// quotations stand on the lines that it cites.
func FuzzAnalyze(f *testing.F) {
	dir, files := project(f)
	f.Add("`parse(x[0])` at fuzz.go:2\nGET /a/b\n  File \"fuzz.go\", line 1, in parse", "func parse() {\r\n\tparse(x[0]) \"/a/b\"\r\n}")
	f.Add("main.f(0x1)\n\t/x/fuzz.go:9 +0x1\n```\nmemcpy(out, data, length);", "\n\n\xffdef f(\n")
	f.Add("a::b#c->d (*T).m() //x/y.go:0 /_/ ../.go C:/", "class A:\n  def b(): pass")
	f.Fuzz(func(t *testing.T, report, content string) {
		if isUTF16([]byte(content)) {
			return
		}
		files["fuzz.go"] = content
		if err := os.WriteFile(filepath.Join(dir, "fuzz.go"), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		result := analyze(t, dir, report)
		if again := analyze(t, dir, report); !reflect.DeepEqual(result, again) {
			t.Fatalf("two results:\n%+v\n%+v", result, again)
		}
		for _, lead := range result.Leads {
			line := strings.Split(files[lead.Path], "\n")[lead.Line-1]
			if lead.Quote == "" || !strings.Contains(line, lead.Quote) || !(lead.Score >= 0 && lead.Score <= 1) {
				t.Errorf("%+v doesn't fit %q", lead, line)
			}
		}
	})
}
