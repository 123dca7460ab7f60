package backtest

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"triagebox/internal/advisory"
)

func summary(cases []Case) string {
	var all []string
	for _, c := range cases {
		all = append(all, fmt.Sprint(c.Report, " ", c.Truth, " ", c.Arrived.Format("2006-01-02")))
	}
	return strings.Join(all, ", ")
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	const want = "café.md valid 2026-01-02, b.md invalid 2026-03-25"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("report\toutcome\tarrived\r\ncafé.md\tvalid\t2026-01-02\r\nb.md\tinvalid\t2026-03-25\r\n")
	for name, table := range map[string]string{
		"plain":        "report,outcome,arrived\ncafé.md,valid,2026-01-02\nb.md,invalid,2026-03-25",
		"Excel, UTF-8": "\ufeffsep=;\r\nReport;Outcome;Arrived;;\r\ncafé.md;Valid;02.01.2026;;\r\nb.md;False positive;25.03.2026;;\r\n;;;;\r\n",
		"Windows-1252": "File,Result,Received At\ncaf\xe9.md,TRUE,1/2/26 2:05 PM\nb.md,FALSE,3/25/26 9:00 am\n",
		"UTF-16":       wide,
		"title and sum": "Our \"2026\" reports,,\n\nNotes, Date, Report, Status, Outcome\n\"a, \"\"b\"\"\nc\", \"Jan 2, 2026\", café.md , closed, confirmed\n,,,,\n" +
			"Notes, Date, Report, Status, Outcome\n,25-Mar-26,b.md,closed,not_applicable\nTotal,,,,2\n",
		"lost format": "report,outcome,date\ncafé.md,fixed,46024.5\nb.md,Out of scope,46106\n",
		"zones":       "id,report,verdict,created_at\n1,café.md,likely,2026-01-01T23:30:00-02:00\n2,b.md,spam,2026-03-25 04:05:27 UTC\n",
	} {
		if cases, err := ReadCases([]byte(table), ""); err != nil || summary(cases) != want {
			t.Errorf("%s: %s, %v", name, summary(cases), err)
		}
	}
}

func TestAFaultyTableNamesItsLineAndTheFix(t *testing.T) {
	const header = "report,outcome,arrived\n"
	for table, want := range map[string]string{
		"a.md,valid\n":                                      "no line is a header",
		"PK\x03\x04\x00\x00\x00":                            "save the sheet as CSV",
		header + "a.md,maybe,\n":                            `line 2: the outcome "maybe" is not known`,
		header + "\n,valid,\n":                              "line 3: it names no report",
		header + "a,valid,01/02/2026\n":                     "add --dates dmy or --dates mdy",
		header + "a,valid,31/02/2026\n":                     `line 2: "31/02/2026" is not a date`,
		header + "a,valid,2962-01-14\n":                     "yet to come",
		header + "a,valid,26-01-14\n":                       "can be read in two ways",
		header + "a,✗,\n":                                   `the outcome "✗" is not known`,
		header + "a,valid,\nb,valid,\na,fp,\n":              "line 4: it is the case of line 2 again",
		header + "a,valid,last week\n":                      "is not a date",
		header + "\"a,valid,\nb,valid,\n":                   "save the sheet as CSV again",
		header + "a,valid,13/01/2026\nb,valid,01/13/2026\n": "line 2: the date",
		header + strings.Repeat("a,maybe,\n", 12):           "and 2 more",
	} {
		if _, err := ReadCases([]byte(table), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", table, err, want)
		}
	}
	for order, want := range map[DateOrder]string{DayFirst: "a valid 2026-02-01, b unknown 0001-01-01", MonthFirst: "a valid 2026-01-02, b unknown 0001-01-01"} {
		if cases, err := ReadCases([]byte(header+"a,valid,01/02/2026\nb,duplicate,?\n"), order); err != nil || summary(cases) != want {
			t.Errorf("%s: %s, %v", order, summary(cases), err)
		}
	}
}

func FuzzReadCases(f *testing.F) {
	f.Add([]byte("x\nreport;outcome;arrived;commit\n\"a\";valid;13.1.26 1:02 PM;main\nb;fp;46024,5\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		cases, err := ReadCases(data, "")
		for _, c := range cases {
			if err == nil && (c.Report == "" || c.Truth == "" || !c.Arrived.IsZero() && c.Arrived.Before(time.Unix(0, 0))) {
				t.Errorf("accepted %+v", c)
			}
		}
	})
}

func TestScore(t *testing.T) {
	s := Score{Currency: "EUR"}
	add := func(n int, truth Truth, verdict advisory.Verdict, cost float64) {
		for range n {
			s.Cases = append(s.Cases, Ran{Case: Case{Truth: truth}, Results: fmt.Sprint("r", len(s.Cases)), Verdict: verdict, Cost: cost, Seconds: 1})
		}
	}
	add(1, Valid, advisory.NotApplicable, 1)
	add(7, Valid, advisory.Confirmed, 2)
	add(2, Valid, advisory.NeedsReview, 3)
	add(1, Invalid, advisory.Likely, 2)
	add(1, Invalid, advisory.Confirmed, 2)
	add(3, Invalid, advisory.NotApplicable, 2)
	add(1, Valid, "", 1)
	s.sum()
	page := string(s.markdown())
	for _, want := range []string{
		// The intervals are those in tables of Wilson's score and of Student's t.
		"| wrong dismissals | 1 of 10 valid reports (10.0%) | 1.8% to 40.4% |",
		"| wrong acceptances | 2 of 5 invalid reports (40.0%) | 11.8% to 76.9% |",
		"| left for review | 2 of 15 verdicts (13.3%) |", "| failed | 1 of 16 cases",
		"| cost | 2.000 EUR a job, 32.000 EUR in all | 1.725 EUR to 2.275 EUR |",
		"- [`r0`](r0/advisory.md): wrongly dismissed\n- [`r10`](r10/advisory.md): wrongly accepted as likely\n" +
			"- [`r11`](r11/advisory.md): wrongly accepted as confirmed\n- [`r15`](r15/dossier.html): failed\n",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is not in:\n%s", want, page)
		}
	}
	if none := shareOf(s.Cases[1:8], Ran.isMiss); none.Low > 1e-9 || math.Abs(none.High-0.354) > 0.001 {
		t.Errorf("no miss in seven gives %+v", none)
	}
}
