package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	sample "triagebox/internal/document/documenttest"
	"triagebox/internal/report"
)

// attach makes the host's report one with these files.
func (h *host) attach(files ...report.File) {
	data, err := json.Marshal(table{"version": 1, "title": "Pages can be read", "body": "See the attachments.", "attachments": files})
	must(h.t, err)
	h.report = h.file("report.json", string(data))
}

func dismissal() table {
	return table{
		"verdict": "not_applicable", "confidence": "high", "summary": "The name is harmless.",
		"locations": []table{{"path": "serve.sh", "line": 2, "quote": "name=$1"}},
	}
}

// submitting is a shell command that submits this.
func submitting(submission table) string {
	arguments, _ := json.Marshal(submission)
	return callTool("submit_advisory", string(arguments))
}

func TestADocumentIsAReport(t *testing.T) {
	t.Parallel()
	lines := []string{"Pages can be read", "serve.sh:3 joins the name unchecked."}
	for name, data := range map[string][]byte{"a.pdf": sample.PDF(lines...), "a.docx": sample.DOCX(lines...), "a.zip": sample.Zip("a.md", strings.Join(lines, "\n"))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			h.useFlawedProject()
			h.report = h.file(name, string(data))
			got := h.triage()
			got.expect(t, 0)
			if a := got.advisory(); a.ReportID != "a" || a.ReportTitle != lines[0] || len(a.Locations) == 0 || a.Locations[0].Path != "serve.sh" {
				t.Errorf("got %+v", a)
			}
			got.recorded(audit.Host, audit.Allow, "documents and archives")
		})
	}
	h := newHost(t)
	h.report = h.file("locked.pdf", string(sample.EncryptedPDF()))
	h.triage().expect(t, 1, "can't read the report: it is encrypted; ask the reporter")
}

func TestADismissalStandsOnlyIfEveryAttachmentWasRead(t *testing.T) {
	t.Parallel()
	readable := []report.File{
		{Name: "notes.pdf", Data: sample.PDF("words of the notes")}, {Name: "poc.sh", Data: []byte("echo from the script")},
		{Name: "poc.tgz", Data: sample.Gzip(sample.Tar("poc/input", "from the archive"))},
	}
	const readAll = "cat /report/report.json /report/attachments/poc.sh; triagebox attachment /report/attachments/poc.tgz --unpack /tmp/x; cat /tmp/x/poc/input"
	for name, c := range map[string]struct {
		more           []report.File
		script, unread string
	}{
		"all read":     {script: readAll, unread: "[]"},
		"never opened": {script: "ls -l /report/attachments; cat /report/attachments/poc.sh", unread: "[{poc.tgz the agent never opened it}]"},
		"unreadable": {
			more: []report.File{
				{Name: "bomb.gz", Data: sample.Bomb()}, {Name: "locked.zip", Data: sample.EncryptedZip("a", "b")},
				{Name: "torn.docx", Data: sample.DOCXOf("<w:p")}, {Name: "shot.png", Data: sample.PNG()},
			},
			script: readAll + "; cat /report/attachments/* >/dev/null",
			unread: "[{bomb.gz it unpacks to over 128 MiB or 10,000 files} {locked.zip it is encrypted} {torn.docx it is damaged} " +
				"{shot.png it is a picture, and the policy does not say that the model takes images (inference.images)}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, `sandbox.memory = "256MiB"`)
			h.useFlawedProject()
			h.attach(slices.Concat(readable, c.more)...)
			got := h.script(c.script, submitting(dismissal()))
			got.expect(t, 0, "from the script")
			a, verdict := got.advisory(), "needs_review"
			if c.unread == "[]" {
				verdict = "not_applicable"
				got.expect(t, 0, "words of the notes", "poc/input (16 bytes)", "from the archive")
			}
			if fmt.Sprint(a.Unread) != c.unread || string(a.Verdict) != verdict {
				t.Errorf("the verdict is %s, with these unread: %v", a.Verdict, a.Unread)
			}
			for _, u := range a.Unread {
				contains(t, got.read("advisory.md"), u.Name)
			}
		})
	}
}

func TestTheAgentReadsAttachments(t *testing.T) {
	t.Parallel()
	read := func(name string) testmodel.Turn { return testmodel.Use("read_attachment", table{"name": name}) }
	for _, api := range []string{"anthropic", "openai", "responses"} {
		for images, verdict := range map[bool]string{true: "not_applicable", false: "needs_review"} {
			t.Run(fmt.Sprint(api, " with images ", images), func(t *testing.T) {
				t.Parallel()
				model := testmodel.Start(t, read("poc.zip"), read("/tmp/unpacked/poc.zip/inner.pdf"), read("shot.png"), testmodel.Use("submit_advisory", dismissal()))
				h := newHost(t, model.Policy(strings.Replace(api, "responses", "openai", 1))+fmt.Sprint("images = ", images), "agent.second_look = false")
				if api == "responses" {
					h.configure("agent.openai_api = 'responses'")
				}
				h.useFlawedProject()
				h.attach(report.File{Name: "notes.docx", Data: sample.DOCX("words of the notes")}, report.File{Name: "shot.png", Data: sample.PNG()},
					report.File{Name: "poc.zip", Data: sample.Zip("inner.pdf", string(sample.PDF("words inside")))})
				got := h.triage()
				got.expect(t, 0)
				last := model.Requests()[3]
				contains(t, last.Text, "words of the notes")
				contains(t, fmt.Sprint(last.Results), "inner.pdf (", "words inside")
				if sent := strings.Contains(string(last.Body), base64.StdEncoding.EncodeToString(sample.PNG())); sent != images || string(got.advisory().Verdict) != verdict {
					t.Errorf("the picture was sent: %v; the verdict is %s", sent, got.advisory().Verdict)
				}
			})
		}
	}
}

func conformAttachments(t *testing.T, s *site, r runtimeUnderTest) {
	s.useFlawedProject()
	s.attach(report.File{Name: "notes.pdf", Data: sample.PDF("words of the notes")},
		report.File{Name: "read.txt", Data: []byte("a")}, report.File{Name: "listed.txt", Data: []byte("b")})
	got := s.script("ls -l /report/attachments", "cat /report/report.json /report/attachments/read.txt", submitting(dismissal()))
	got.expect(t, 0, "words of the notes")
	want := "[{listed.txt the agent never opened it}]"
	if r.name == "microvm" {
		want = "[{read.txt this host can't see whether the agent opened it} {listed.txt this host can't see whether the agent opened it}]"
	}
	if unread := fmt.Sprint(got.advisory().Unread); unread != want {
		t.Errorf("unread: %s", unread)
	}
}
