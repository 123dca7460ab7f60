package queue

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"triagebox/internal/advisory"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/inert"
	"triagebox/internal/text"
)

// Write writes the inbox for a terminal, a program, a spreadsheet or a browser.
func (b *Inbox) Write(w io.Writer, format couriermsg.InboxFormat) error {
	switch format {
	case couriermsg.InboxJSON:
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		return out.Encode(b)
	case couriermsg.InboxCSV:
		return b.writeCSV(w)
	case couriermsg.InboxHTML:
		return b.writePage(w)
	default:
		return b.writeTable(w)
	}
}

// Answer is the verdict with its disposition, in words.
func (r Row) Answer() string {
	answer := r.Verdict
	if r.Disposition != "" {
		answer += ", " + r.Disposition
	}
	if r.Findings > 1 {
		answer += fmt.Sprintf(", %d findings", r.Findings)
	}
	return strings.ReplaceAll(answer, "_", " ")
}

// Rating is the severity with its score.
func (r Row) Rating() string {
	if r.Severity == "" {
		return ""
	}
	return fmt.Sprintf("%s %.1f", r.Severity, r.Score)
}

// Releases names the first few affected releases.
func (r Row) Releases() string {
	const shown = 3
	if len(r.Affected) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(r.Affected[:shown], ", "), len(r.Affected)-shown)
	}
	return strings.Join(r.Affected, ", ")
}

// Remark is what the row's columns leave unsaid.
func (r Row) Remark() string {
	var remarks, possible []string
	if r.DuplicateOf != "" {
		remarks = append(remarks, "duplicate of "+r.DuplicateOf)
	}
	for _, d := range r.Related {
		switch {
		case d.Relation == advisory.Returned:
			remarks = append(remarks, "the flaw of "+d.ReportID+" has returned")
		case d.Relation == advisory.SurvivesFix:
			remarks = append(remarks, "survives the fix of "+d.ReportID)
		case r.DuplicateOf == "":
			possible = append(possible, d.ReportID)
		}
	}
	if len(possible) > 0 {
		remarks = append(remarks, "compare with "+strings.Join(possible, ", "))
	}
	if r.Failure != "" {
		remarks = append(remarks, "the last job failed: "+text.Line(r.Failure, 120))
	}
	return strings.Join(remarks, "; ")
}

// Money is empty for nothing, as when the policy has no prices.
func (b *Inbox) Money(amount float64) string {
	if amount == 0 {
		return ""
	}
	return strings.TrimSpace(fmt.Sprintf("%.2f %s", amount, b.Currency))
}

func (b *Inbox) writeTable(w io.Writer) error {
	if len(b.Reports) == 0 {
		_, err := fmt.Fprintln(w, "No report is open.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "REPORT\tVERDICT\tSEVERITY\tAFFECTED\tAGE\tCOST\tNEXT STEP\tTITLE")
	for _, r := range b.Reports {
		id, title := text.Line(r.ReportID, 40), text.Line(r.Title, 60)
		if r.Under {
			id = "└ " + id
		}
		if remark := r.Remark(); remark != "" {
			title += " (" + remark + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%dd\t%s\t%s\t%s\n",
			id, r.Answer(), cmp.Or(r.Rating(), "-"), cmp.Or(r.Releases(), "-"), r.AgeDays, cmp.Or(b.Money(r.Cost), "-"), r.NextStep, title)
	}
	return table.Flush()
}

func (b *Inbox) writeCSV(w io.Writer) error {
	var data bytes.Buffer
	out := csv.NewWriter(&data)
	_ = out.Write(strings.Fields("report_id title duplicate_of verdict disposition severity score affected_releases created age_days cost next_step failure url"))
	for _, r := range b.Reports {
		score := ""
		if r.Severity != "" {
			score = strconv.FormatFloat(r.Score, 'f', 1, 64)
		}
		_ = out.Write([]string{ // a buffer takes every write
			cell(r.ReportID), cell(r.Title), cell(r.DuplicateOf), cell(r.Verdict), cell(r.Disposition), cell(r.Severity), score,
			cell(strings.Join(r.Affected, " ")), r.Created.Format(time.DateOnly), strconv.Itoa(r.AgeDays),
			strconv.FormatFloat(r.Cost, 'f', 4, 64), r.NextStep, cell(r.Failure), cell(r.URL),
		})
	}
	out.Flush()
	mark := ""
	if bytes.ContainsFunc(data.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		mark = "\ufeff" // without it, Excel takes the file for a local code page
	}
	_, err := io.Copy(w, io.MultiReader(strings.NewReader(mark), &data))
	return err
}

// cell keeps a spreadsheet from running text as a formula, or turning it into another number or a date.
func cell(s string) string {
	s = text.Line(s, 2000)
	if n, err := strconv.ParseUint(s, 10, 40); s == "" || err == nil && strconv.FormatUint(n, 10) == s {
		return s
	}
	const formula = "=+-@＝＋－＠"
	// Where the comma is the decimal sign, a spreadsheet splits the line at semicolons instead.
	parts := strings.Split(s, ";")
	for i, part := range parts {
		if start := strings.TrimLeft(part, ` "`); strings.TrimLeft(start, formula) != start {
			parts[i] = "'" + part
		}
	}
	if s = strings.Join(parts, ";"); isValue().MatchString(s) {
		return "'" + s
	}
	return s
}

// isValue matches what an English spreadsheet reads as a number, a time, a date or a truth value, such as the id SEP-12.
var isValue = sync.OnceValue(func() *regexp.Regexp {
	const month = `jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?`
	return regexp.MustCompile(`(?i)^(true|false|([-0-9.,:/e% ()\p{Sc}]|[ap]m|` + month + `)+)$`)
})

// maxNoteRows keeps a note readable, and far below GitLab's limit on its size.
const maxNoteRows = 300

// Markdown is the inbox for a note. Every report's id and words are in code spans, and nothing is a link:
// GitLab would tell a report's issue that it was mentioned.
func (b *Inbox) Markdown() string {
	code := func(s string) string {
		if s = text.Line(s, 200); s == "" {
			return ""
		}
		return inert.Code(strings.ReplaceAll(s, "|", "¦")) // a bar ends a cell even in a code span
	}
	var out strings.Builder
	fmt.Fprintf(&out, "**Open reports: %d**, most urgent first, as of %s.\n", len(b.Reports), b.Time.Format(time.DateOnly))
	if len(b.Reports) > 0 {
		out.WriteString("\n| Report | Title | Verdict | Severity | Affected | Age | Cost | Next step |\n|---|---|---|---|---|---|---|---|\n")
	}
	for _, r := range b.Reports[:min(len(b.Reports), maxNoteRows)] {
		under := ""
		if r.Under {
			under = "└ "
		}
		fmt.Fprintf(&out, "| %s%s | %s | %s | %s | %s | %d d | %s | %s %s |\n", under, code(r.ReportID), code(r.Title), code(r.Answer()),
			code(r.Rating()), code(r.Releases()), r.AgeDays, code(b.Money(r.Cost)), r.NextStep, code(r.Remark()))
	}
	if more := len(b.Reports) - maxNoteRows; more > 0 {
		fmt.Fprintf(&out, "\n%d less urgent reports are left out. `triagebox inbox` on a runner host lists them all.\n", more)
	}
	return strings.TrimSpace(out.String())
}
