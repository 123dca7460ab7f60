package parse

import (
	"fmt"
	"strings"
	"testing"

	"triagebox/internal/document/documenttest"
	"triagebox/internal/report"
)

// enclosing returns an email with a text and one more part.
func enclosing(boundary, body, header, part string) string {
	return fmt.Sprintf("From: a@example.org\nSubject: Fwd %[1]s\nMime-Version: 1.0\nContent-Type: multipart/mixed; boundary=%[1]s\n\n"+
		"--%[1]s\n\n%[2]s\n--%[1]s\n%[3]s\n\n%[4]s\n--%[1]s--\n", boundary, body, header, part)
}

func TestAForwardedEmailIsRead(t *testing.T) {
	const message = "Content-Type: message/rfc822"
	first := enclosing("a", cause, "Content-Disposition: attachment; filename=poc.sh", "id")
	r, files := parse(t, report.Raw{Data: []byte(enclosing("c", "See below.", message, enclosing("b", "Passing it on.", message, first)))})
	if !strings.Contains(r.Text(), cause) || fmt.Sprint(ToRead(r)) != "[message.eml message-2.eml poc.sh]" || string(files[2].Data) != "id" {
		t.Errorf("%+v", r)
	}

	r, files = parse(t, report.Raw{Data: []byte("a"), Files: []report.File{
		{Name: "a.msg", Data: documenttest.Outlook(flaw, cause, "notes.docx", string(documenttest.DOCX("x")))},
		{Name: "old.doc", Data: documenttest.Compound("WordDocument", "x")},
		{Name: "poc.eml", Data: []byte("Subject: s\nContent-Type: multipart/mixed; boundary=b\n\nno parts")},
	}})
	if r.Text() != "a\n\n"+flaw+"\n\n"+cause || fmt.Sprint(ToRead(r)) != "[poc.eml]" || r.Unread[0].Name != "old.doc" || !strings.Contains(string(ToOpen(files)), "notes.docx") {
		t.Errorf("%+v", r)
	}
}

func TestWhatAnEmailEnclosesKeepsToTheLimits(t *testing.T) {
	raw := report.Raw{Data: []byte("a"), Files: make([]report.File, report.MaxFiles)}
	raw.Files[0] = report.File{Name: "a.eml", Data: []byte(enclosing("a", cause, "Content-Disposition: attachment; filename=poc.sh", "id"))}
	if r, files := parse(t, raw); len(files) != report.MaxFiles || len(r.Unread) != 1 || r.Unread[0].Name != "poc.sh" {
		t.Errorf("%d files, unread: %v", len(files), r.Unread)
	}
}

func TestAnAttachedWriteUpIsPartOfTheReport(t *testing.T) {
	long := strings.Repeat("It leaks. ", maxCoverNote/5)
	for _, c := range []struct {
		body, name, content string
		read                bool
	}{
		{"See the file.", "report.txt", cause, true}, {long, "report.md", cause, true}, {long, "crash.txt", cause, false},
		{"See the file.", "poc.py", cause, false}, {"See the file.", "a.md", cause + strings.Repeat("A", maxNotes), false},
	} {
		r, _ := parse(t, report.Raw{Data: []byte(c.body), Files: []report.File{{Name: c.name, Data: []byte(c.content)}}})
		if strings.Contains(r.Text(), cause) != c.read || len(ToRead(r)) != 1 {
			t.Errorf("%s: read is not %v, or the agent need not open it", c.name, c.read)
		}
	}
}

func TestJSONWithoutWordsIsTitledByItsName(t *testing.T) {
	if r, _ := parse(t, report.Raw{Name: "out/scan.json", Data: []byte(`{"tool": "1.0", "hits": [1]}`)}); r.Title != "scan.json" {
		t.Errorf("%+v", r)
	}
}
