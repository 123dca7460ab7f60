package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"triagebox/internal/advisory"
)

func measureInbox(l *lab, rounds int) []result {
	return l.grow(dimension{"inbox", "500 and 5,000 results, as a page; every fourth is a duplicate", 500, l.inboxOf}, 12, rounds)
}

// inboxOf copies one real advisory.
func (l *lab) inboxOf(reports int) (*host, func() float64) {
	h, results := l.host(), l.mkdir()
	var a advisory.Advisory
	h.triage(example(exampleReport)).finish(func(out string) { l.must(json.Unmarshal([]byte(l.read(out, "advisory.json")), &a)) })
	for n := range reports {
		a.ReportID, a.Time, a.Duplicates = strconv.Itoa(n), a.Time.Add(-time.Hour), nil
		if n%4 == 3 {
			a.Duplicates = []advisory.Duplicate{{ReportID: strconv.Itoa(n / 2), Proved: true}}
		}
		data, err := a.JSON()
		l.must(err)
		l.must(os.Mkdir(filepath.Join(results, a.ReportID), 0o700))
		l.write(filepath.Join(results, a.ReportID), "advisory.json", string(data))
	}
	return h, func() float64 {
		p := l.start(h.triagebox("inbox", results, "--html"))
		took := p.wait()
		l.expect(p.String(), fmt.Sprintf("%d open reports", reports))
		return took
	}
}
