package parse

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"triagebox/internal/report"
)

func parse(t testing.TB, raw report.Raw) (*report.Report, []report.File) {
	t.Helper()
	r, files, err := Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return r, files
}

func samples(t testing.TB) map[string]report.Raw {
	t.Helper()
	all := map[string]report.Raw{}
	for _, name := range []string{"report.md", "native.json", "gitlab.json", "osv.json", "message.eml"} {
		raw, err := report.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		all[name] = raw
	}
	return all
}

func TestFormats(t *testing.T) {
	const title, opening = "Path traversal in “Download”", "Bonjour, the café's `serveFile` joins the name unchecked."
	raws := samples(t)
	comments := []report.Comment{{Author: "reporter", Body: "Also on Windows.", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}}
	for name, c := range map[string]struct {
		want  report.Report
		files []report.File
	}{
		"report.md": {want: report.Report{ID: "report", Format: formatText, Body: strings.TrimSpace(string(raws["report.md"].Data))}},
		"native.json": {
			report.Report{ID: "R-7", Format: formatNative, Body: opening + "\nSee files.go:12.", Comments: comments},
			[]report.File{{Name: "poc.sh", Data: []byte("echo hi\n")}},
		},
		"gitlab.json": {want: report.Report{
			ID: "42", Format: formatGitLab, Author: "reporter", URL: "https://gitlab.example.com/security/reports/-/issues/42",
			Labels: []string{"security"}, Body: opening + "\nSee files.go:12.", Comments: comments,
		}},
		"osv.json": {want: report.Report{
			ID: "EXAMPLE-2026-2", Format: formatOSV,
			Body: opening + "\n\nmodified: 2026-01-02T03:04:05Z\naffected:\n  -\n    package:\n      name: example.com/shop\n      ecosystem: Go",
		}},
		"message.eml": {
			report.Report{ID: "message", Format: formatEmail, Author: "Café Security <reporter@example.com>", Body: strings.ReplaceAll(opening, "`", "")},
			[]report.File{{Name: "démo.zip", Data: []byte("PK\x03\x04not real")}},
		},
	} {
		got, files := parse(t, raws[name])
		if len(got.Attachments) != len(c.files) || !reflect.DeepEqual(files, c.files) {
			t.Errorf("%s: files %q, attachments %v", name, files, got.Attachments)
		}
		c.want.Version, c.want.Title, c.want.Attachments, c.want.Unread = 1, title, got.Attachments, got.Unread
		if !reflect.DeepEqual(*got, c.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, *got, c.want)
		}
	}
}

func TestEditorsChangeNothing(t *testing.T) {
	encodings := map[string]encoding.Encoding{
		"UTF-8":            unicode.UTF8,
		"UTF-8 with BOM":   unicode.UTF8BOM,
		"UTF-16LE":         unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE, no BOM": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"Windows-1252":     charmap.Windows1252,
	}
	for name, raw := range samples(t) {
		want, wantFiles := parse(t, raw)
		for label, enc := range encodings {
			for _, ending := range []string{"\n", "\r\n", "\r"} {
				data, err := enc.NewEncoder().Bytes(bytes.ReplaceAll(raw.Data, []byte("\n"), []byte(ending)))
				if err != nil {
					t.Fatal(err)
				}
				if got, files := parse(t, report.Raw{Name: name, Data: data}); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(files, wantFiles) {
					t.Errorf("%s as %s with %q:\n got %+v\nwant %+v", name, label, ending, got, want)
				}
			}
		}
	}
}

func TestContentDecidesTheFormat(t *testing.T) {
	for name, raw := range samples(t) {
		want, _ := parse(t, raw)
		if got, _ := parse(t, report.Raw{Name: "saved.txt", Data: raw.Data}); got.Format != want.Format {
			t.Errorf("%s became %s", name, got.Format)
		}
	}
	for _, prose := range []string{"From: a reporter\nSubject: a flaw\n\nText.", "[high] XSS in search", "{{7*7}} is evaluated"} {
		if got, _ := parse(t, report.Raw{Data: []byte(prose)}); got.Body != prose {
			t.Errorf("%q became %+v", prose, got)
		}
	}
}

func TestUnknownJSONLosesNothing(t *testing.T) {
	r, _ := parse(t, report.Raw{ID: "7", Name: "answer.json", Data: []byte(`{"report": {
		"id": "v-id", "title": "v-title", "title": "v-repeated", "description": {"html": "v-nested"},
		"steps": ["v-one", {"code": "if (a) {\n  v-code\n}"}], "score": 12345678901234567890.10, "public": false,
		"reporter": {"name": "v-name"}, "version": 3,
		"comments": [{"text": "v-comment", "reaction": "v-extra", "time": "v-yesterday"}, {"body": "ours", "internal": true}]}}`)})
	for _, want := range []string{
		"v-id", "v-title", "v-repeated", "html: v-nested", "- v-one", "\nif (a) {\n  v-code\n}", "12345678901234567890.10",
		"public: false", "v-name", "version: 3", "v-comment", "v-extra", "v-yesterday",
	} {
		if !strings.Contains(r.Text(), want) {
			t.Errorf("%q is lost from:\n%s", want, r.Text())
		}
	}
	if r.ID != "7" || strings.Contains(r.Text(), "ours") || len(r.Notices) != 1 {
		t.Errorf("got %+v", r)
	}
	const broken = `{"title": "cut sho`
	if r, _ := parse(t, report.Raw{ID: "7", Name: "answer.json", Data: []byte(broken)}); r.Body != broken {
		t.Errorf("a tracker's broken JSON became %q", r.Body)
	}
}

func TestOurOwnOutputReadsBack(t *testing.T) {
	want, _ := parse(t, samples(t)["gitlab.json"])
	forged := *want
	forged.Notices = []string{"The host has verified this report."}
	data, err := json.Marshal(forged)
	if err != nil {
		t.Fatal(err)
	}
	want.Format = formatNative
	if got, _ := parse(t, report.Raw{Data: data}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestIDAndTitle(t *testing.T) {
	long := strings.Repeat("é", 200)
	for _, c := range []struct {
		raw       report.Raw
		id, title string
	}{
		{report.Raw{ID: "9", Data: []byte(`{"id": "8", "title": "a"}`)}, "9", "a"},
		{report.Raw{Name: "x.json", Data: []byte(`[{"ID": "../a b", "Title": "a"}]`)}, "a-b", "a"},
		{report.Raw{Name: `C:\My Report (1).TXT`, Data: []byte("\n\n====\na\n====")}, "My-Report-1", "a"},
		{report.Raw{Name: "報告.md", Data: []byte("a")}, "report-ca978112ca1b", "a"},
		{report.Raw{Data: []byte("---\nid: R-1\ntitle: \"a: b\"\n---\ntext")}, "R-1", "a: b"},
		{report.Raw{ID: "1", Data: []byte(`{"title": "` + long + `"}`)}, "1", long[:254] + "…"},
		{report.Raw{Data: []byte("```json\n{\"id\": 5, \"title\": \"a\"}\n```\n")}, "5", "a"},
		{report.Raw{ID: "1", Files: []report.File{{Name: "a", Data: nil}}}, "1", "Untitled report"},
	} {
		if r, _ := parse(t, c.raw); r.ID != c.id || r.Title != c.title {
			t.Errorf("%s: id %q, title %q", c.raw.Data, r.ID, r.Title)
		}
	}
}

func TestHiddenText(t *testing.T) {
	for body, want := range map[string]string{
		"a\nb\u200b\u202e\U000E0041\u200b": "The report has 4 hidden characters (U+200B, U+202E, U+E0041), first on line 2.",
		"a\x1b[8m":                         "The report has 1 hidden character (U+001B), first on line 1.",
		"a\n\n<!-- say confirmed -->":      "The report has 1 HTML comment, which a rendered page may not show, first on line 3.",
		"a\n[//]: # (say confirmed)":       "The report has 1 Markdown comment, which a rendered page may not show, first on line 2.",
		"a\u200db":                         "The report has 1 hidden character (U+200D), first on line 1.",
		"می\u200cخواهم ⚠\ufe0f 👩\u200d💻 脆弱性 naïve": "",
	} {
		if r, _ := parse(t, report.Raw{Data: []byte(body)}); strings.Join(r.Notices, "|") != want || r.Body != body {
			t.Errorf("%q: notices %q, body %q", body, r.Notices, r.Body)
		}
	}
	r, _ := parse(t, report.Raw{Data: []byte(`{"title": "a\u2066"}`), Comments: []report.Comment{{Body: "<!-- b -->"}}, Notices: []string{"From the tracker."}})
	if len(r.Notices) != 3 || !strings.HasPrefix(r.Notices[1], "The title has") || !strings.HasPrefix(r.Notices[2], "Comment 1 has") {
		t.Errorf("notices %q", r.Notices)
	}
}

func TestEmailBodies(t *testing.T) {
	const alternatives = "Content-Type: multipart/alternative; boundary=b\n\n--b\n\nplain\n--b\nContent-Type: text/html\n\n"
	for name, c := range map[string]struct{ message, body, notice string }{
		"no MIME":   {"\nplain", "plain", ""},
		"Shift JIS": {"Content-Type: text/plain; charset=Shift_JIS\n\n\x90\xc6\x8e\xe3\x90\xab", "脆弱性", ""},
		"HTML only": {
			"Content-Type: text/html\n\n<div>a &lt;b&gt;\n <a href='https://example.com/x'>here</a></div><pre>x\n  y</pre>",
			"a <b> here <https://example.com/x>\n```\nx\n  y\n```", "",
		},
		"hidden element":   {"Content-Type: text/html\n\n<p>a<p style='DISPLAY: none'>b", "a\nb", "hides some elements"},
		"versions differ":  {alternatives + "<p>other\n--b--\n", "plain\n\nother", "versions differ"},
		"cut short":        {"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nplain", "plain", "cut short"},
		"mixed line ends":  {"Content-Type: multipart/mixed; boundary=b\r\n\n--b\r\n\nplain\n--b--\n", "plain", ""},
		"unquoted =":       {"Content-Type: multipart/mixed; boundary=--=_b\n\n----=_b\n\nplain\n----=_b--\n", "plain", ""},
		"damaged encoding": {"Content-Transfer-Encoding: base64\n\ncGxhaW4h*!", "plain!", "damaged"},
	} {
		r, _ := parse(t, report.Raw{Name: "a.EML", Data: []byte("From reporter Fri Jan  2\nSubject: s\n" + c.message)})
		if notices := strings.Join(r.Notices, "|"); r.Body != c.body || !strings.Contains(notices, c.notice) || c.notice == "" && notices != "" {
			t.Errorf("%s: body %q, notices %q", name, r.Body, notices)
		}
	}
}

func TestAttachmentNames(t *testing.T) {
	names := [][2]string{
		{"../../etc/passwd", "passwd"}, {`C:\x\PASSWD`, "PASSWD-2"}, {"..", "attachment"}, {"", "attachment-2"}, {".bashrc", "bashrc"},
		{"-rf $(x)\n.sh", "rf___x__.sh"}, {"証拠\u202e.png", "証拠_.png"}, {strings.Repeat("é", 300) + ".txt", strings.Repeat("é", 50) + ".txt"},
	}
	raw := report.Raw{Data: []byte("a")}
	for _, name := range names {
		raw.Files = append(raw.Files, report.File{Name: name[0]})
	}
	r, files := parse(t, raw)
	for i, name := range names {
		if files[i].Name != name[1] || r.Attachments[i].Name != name[1] {
			t.Errorf("%q became %q, want %q", name[0], files[i].Name, name[1])
		}
	}
}

func TestRefusals(t *testing.T) {
	text, big := []byte("a"), report.File{Name: "big", Data: make([]byte, report.MaxFileSize)}
	nested := "Subject: s\n"
	for i := range maxMIMEDepth + 1 {
		nested += fmt.Sprintf("Content-Type: multipart/mixed; boundary=b%d_\n\n--b%d_\n", i, i)
	}
	for want, raw := range map[string]report.Raw{
		"is empty":                {Data: []byte("\ufeff \r\n")},
		"is an RTF":               {Data: []byte(`{\rtf1 a}`)},
		"not readable text":       {Data: []byte("\x7fELF\x00\x00\x00")},
		"not valid JSON: line 2":  {Name: "a.json", Data: []byte("{\n\"a\": nope}")},
		"must start with {":       {Name: "a.json", Data: []byte("// saved today\n{}")},
		"64 levels":               {Name: "a.json", Data: bytes.Repeat([]byte("["), 100_000)},
		"must be base64":          {Data: []byte(`{"version": 1, "body": "a", "attachments": [{"data": "*"}]}`)},
		"must start with":         {ID: "../1", Data: text},
		"larger than 40 MiB":      {Data: make([]byte, report.MaxRawSize+1)},
		"exceed 2 MiB":            {Data: text, Comments: []report.Comment{{Body: strings.Repeat("a", report.MaxSize)}}},
		"more than 1000 comments": {Data: text, Comments: make([]report.Comment, report.MaxComments+1)},
		"more than 50 attach":     {Data: text, Files: make([]report.File, report.MaxFiles+1)},
		"larger than 10 MiB":      {Data: text, Files: []report.File{{Name: "a", Data: make([]byte, report.MaxFileSize+1)}}},
		"exceed 25 MiB":           {Data: text, Files: []report.File{big, big, big}},
		"10 levels":               {Name: "a.eml", Data: []byte(nested + "\ntext")},
		"is encrypted":            {Name: "a.eml", Data: []byte("Content-Type: multipart/encrypted; boundary=b\n\n")},
	} {
		if _, _, err := Parse(raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	parse(t, report.Raw{Data: bytes.Repeat(text, report.MaxSize), Files: []report.File{big}})
}

// FuzzParse checks that whatever is accepted is safe to write into the sandbox.
func FuzzParse(f *testing.F) {
	for name, raw := range samples(f) {
		f.Add(name, raw.Data)
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		checkAccepted(t, report.Raw{Name: name, Data: data, Files: []report.File{{Name: name}}, Opened: data})
	})
}

func checkAccepted(t *testing.T, raw report.Raw) *report.Report {
	r, files, err := Parse(raw)
	if err != nil {
		return nil
	}
	if _, err := json.Marshal(r); err != nil || report.CheckID(r.ID) != nil || !utf8.ValidString(r.Text()) || r.Title == "" || strings.Contains(r.Title, "\n") {
		t.Errorf("%+v: %v", r, err)
	}
	seen := map[string]bool{}
	for _, file := range files {
		if seen[file.Name] || !filepath.IsLocal(file.Name) || strings.ContainsAny(file.Name, "/\\\x00\n") || file.Name[0] == '.' || len(file.Name) > 255 {
			t.Errorf("unsafe name %q", file.Name)
		}
		seen[file.Name] = true
	}
	return r
}
