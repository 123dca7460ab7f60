package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"triagebox/internal/advisory"
	"triagebox/internal/analysis"
	"triagebox/internal/gitref"
	"triagebox/internal/report"
)

// maxMentions bounds the list in an advisory. The missing ones come first.
const maxMentions = 200

// lookup is the host's own search for what a report names. No agent has a part in it.
// It is nil in the drill, which has an advisory and no source.
type lookup struct {
	report report.Report
	result func() (*analysis.Result, error)
	// removed holds, by their place in the result, the mentions that only a release has.
	removed map[int]advisory.Mention
}

// quickSearch is the most files that are searched only at the submission, which takes a fraction of a second. A
// job that waits for its model then holds none of the search in memory.
const quickSearch = 1000

// start searches while the agent works, so that its submission seldom waits.
func (l *lookup) start() {
	go l.result() //nolint:errcheck // addTo gets the error
}

func newLookup(ctx context.Context, source fs.FS, reportJSON []byte) *lookup {
	l := &lookup{removed: map[int]advisory.Mention{}}
	l.result = sync.OnceValues(func() (*analysis.Result, error) {
		if err := json.Unmarshal(reportJSON, &l.report); err != nil {
			return nil, err
		}
		return l.search(ctx, source)
	})
	return l
}

func (l *lookup) search(ctx context.Context, tree fs.FS) (*analysis.Result, error) {
	return analysis.Mentions(ctx, tree, l.report.Text(), l.report.AttachmentNames()...)
}

// findRemoved looks in the listed releases, newest first, for what the source under triage lacks.
func (s *server) findRemoved(ctx context.Context, a *advisory.Advisory) {
	if s.lookup == nil {
		return
	}
	if err := s.lookup.inReleases(ctx, s.permit.Job.Releases, s.tree); err != nil {
		a.Notices = append(a.Notices, fmt.Sprintf("A missing name may be in a release that was not searched: %v.", err))
	}
}

// inReleases returns the first error. A release that can't be read spoils only itself.
func (l *lookup) inReleases(ctx context.Context, releases []gitref.Named, treeOf func(context.Context, string) (fs.FS, error)) (first error) {
	now, err := l.result()
	if err != nil {
		return nil //nolint:nilerr // addTo reports it
	}
	sought := map[[2]string]int{}
	for i, m := range now.Mentions {
		if m.Status == analysis.Missing || m.Remnant {
			sought[[2]string{m.Kind, m.Text}] = i
		}
	}
	for _, release := range releases {
		if len(sought) == 0 {
			break
		}
		var then *analysis.Result
		tree, err := treeOf(ctx, release.Commit)
		if err == nil {
			then, err = l.search(ctx, tree)
		}
		if err != nil {
			first = cmp.Or(first, fmt.Errorf("%s: %w", release.Ref, err))
			continue
		}
		for _, m := range then.Mentions {
			key := [2]string{m.Kind, m.Text}
			if i, ok := sought[key]; ok && m.Status == analysis.Found {
				l.removed[i] = advisory.Mention{Kind: m.Kind, Text: m.Text, Status: string(analysis.Unclear), Where: m.Where, RemovedSince: release.Ref}
				delete(sought, key)
			}
		}
	}
	if len(sought) == 0 {
		return nil
	}
	return first
}

// addTo waits for the search and puts its findings in the advisory.
func (l *lookup) addTo(a *advisory.Advisory) {
	if l == nil {
		return
	}
	r, err := l.result()
	if err != nil {
		a.Notices = append(a.Notices, fmt.Sprintf("The names in the report were not looked up: %v.", err))
		return
	}
	listed := r.Mentions[:min(len(r.Mentions), maxMentions)]
	var missing, others []advisory.Mention
	for i, m := range listed {
		mention, removed := l.removed[i]
		if !removed {
			mention = advisory.Mention{Kind: m.Kind, Text: m.Text, Status: string(m.Status), Where: m.Where, Note: m.Note}
		}
		if m.Status == analysis.Missing && !removed {
			missing = append(missing, mention)
		} else {
			others = append(others, mention)
		}
	}
	a.Mentions = slices.Concat(missing, others)
	a.MentionsCut = len(r.Mentions) - len(listed) + r.Unchecked
	a.Notices = append(a.Notices, r.Notices...)
}
