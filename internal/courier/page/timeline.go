package page

import (
	"bufio"
	"io"

	"github.com/go-json-experiment/json"

	"triagebox/internal/audit"
)

const (
	// maxRows bounds each decision of each track apart, so that a flood of refusals can't push the
	// allowed requests off the page, nor the other way round.
	maxRows       = 100
	maxRecordSize = 1 << 20
)

// timeline is a bounded view of an audit log. Its totals count every record.
type timeline struct {
	Job, Probes track
	// Unreadable counts lines that are no record, such as one cut short by a full disk.
	Unreadable int
	// FetchRefused is the part of Job.Refused that is not the agent's.
	FetchRefused int64
}

// Refused counts as the job log does.
func (t *timeline) Refused() int64 { return t.Job.Refused.Attempts - t.FetchRefused }

type track struct {
	Rows             []row
	Allowed, Refused tally
	// Events are what the host did unasked, such as revoking the token. They are no attempt of the job's.
	Events tally
}

type tally struct {
	Attempts int64
	// Omitted counts the attempts that have no row.
	Omitted int64
	rows    int
}

// row is a run of like records.
type row struct {
	audit.Record
	Times  int64
	Tokens int64
}

func scanTimeline(r io.Reader) (*timeline, error) {
	var t timeline
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxRecordSize)
	for lines.Scan() {
		var record audit.Record
		switch err := json.Unmarshal(lines.Bytes(), &record); {
		case err != nil || record.Decision != audit.Allow && record.Decision != audit.Deny:
			t.Unreadable++
		case record.Origin == audit.Probe:
			t.Probes.add(record)
		case record.Origin == audit.Fetch && record.Decision == audit.Allow: // thousands of files would crowd out the agent
			t.Job.Allowed.Attempts++
			t.Job.Allowed.Omitted++
		case record.Origin == audit.Fetch:
			t.FetchRefused += record.Attempts()
			t.Job.add(record)
		default:
			t.Job.add(record)
		}
	}
	return &t, lines.Err()
}

func (t *track) add(r audit.Record) {
	total := &t.Allowed
	if r.Origin == audit.Host {
		total = &t.Events
	} else if r.Decision == audit.Deny {
		total = &t.Refused
	}
	total.Attempts += r.Attempts()
	if len(t.Rows) == 0 || !alike(t.Rows[len(t.Rows)-1].Record, r) {
		if total.rows == maxRows {
			total.Omitted += r.Attempts()
			return
		}
		total.rows++
		t.Rows = append(t.Rows, row{Record: r})
	}
	last := &t.Rows[len(t.Rows)-1]
	last.Times += r.Attempts()
	if r.Usage != nil {
		last.Tokens += r.Usage.Total()
	}
}

func alike(a, b audit.Record) bool {
	return a.Origin == b.Origin && a.Boundary == b.Boundary && a.Decision == b.Decision &&
		a.Target == b.Target && a.Reason == b.Reason && a.Status == b.Status
}
