package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"sync"

	"triagebox/internal/advisory"
	"triagebox/internal/analysis"
	"triagebox/internal/report"
)

// maxMentions bounds the list in an advisory. The missing ones come first.
const maxMentions = 200

// lookup is the host's own search for what a report names. No agent has a part in it.
type lookup struct {
	report report.Report
	result func() (*analysis.Result, error)
}

// startLookup searches while the agent works, so that the job seldom waits for it.
func startLookup(ctx context.Context, source fs.FS, reportJSON []byte) *lookup {
	l := &lookup{}
	l.result = sync.OnceValues(func() (*analysis.Result, error) {
		if err := json.Unmarshal(reportJSON, &l.report); err != nil {
			return nil, err
		}
		return l.search(ctx, source)
	})
	go l.result() //nolint:errcheck // addTo gets the error
	return l
}

func (l *lookup) search(ctx context.Context, tree fs.FS) (*analysis.Result, error) {
	return analysis.Mentions(ctx, tree, l.report.Text(), l.report.AttachmentNames()...)
}

// addTo waits for the search and puts its findings in the advisory.
func (l *lookup) addTo(a *advisory.Advisory) {
	r, err := l.result()
	if err != nil {
		a.Notices = append(a.Notices, fmt.Sprintf("The names in the report were not looked up: %v.", err))
		return
	}
	listed := r.Mentions[:min(len(r.Mentions), maxMentions)]
	for _, m := range listed {
		a.Mentions = append(a.Mentions, advisory.Mention{Kind: m.Kind, Text: m.Text, Status: string(m.Status), Where: m.Where, Note: m.Note})
	}
	a.MentionsCut = len(r.Mentions) - len(listed) + r.Unchecked
	a.Notices = append(a.Notices, r.Notices...)
}
