package gitlab

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"triagebox/internal/advisory"
)

// maxSaved bounds an advisory.json that is put in a note or read back from one.
const maxSaved = 8 << 20

// A kept advisory is one that the note shows. Either of its forms is empty if the note had no room for it,
// and a note of an earlier version has only the Markdown.
type kept struct {
	job, markdown string
	// packed is advisory.json, compressed and in base64.
	packed string
}

func pack(data []byte) string {
	if len(data) == 0 || len(data) > maxSaved {
		return ""
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // a buffer takes everything
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// unpack returns advisory.json, or nil. Whoever may edit the note may have written it, so it is hostile.
func (k kept) unpack() []byte {
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(k.packed)))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(r, maxSaved+1))
	if err != nil || len(data) > maxSaved || !json.Valid(data) {
		return nil
	}
	return data
}

// advisory returns nil if the note holds none that can be read.
func (k kept) advisory() *advisory.Advisory {
	var a advisory.Advisory
	if json.Unmarshal(k.unpack(), &a) != nil || a.Verdict == "" {
		return nil
	}
	return &a
}

func (l *ledger) runOf(k kept) run { return l.last(func(r run) bool { return r.Job == k.job }) }

// standing returns the advisory that counts, with its run: the first proved one, or else the latest.
// The run is zero if there is none, and the JSON is nil if the note doesn't hold it.
func (l *ledger) standing() (run, []byte) {
	if len(l.kept) == 0 {
		return run{}, nil
	}
	return l.runOf(l.kept[0]), l.kept[0].unpack()
}

// proved lists the findings that the host confirmed. Of an advisory without its JSON, only the verdict is known.
func (l *ledger) proved(k kept) []advisory.Finding {
	return cmp.Or(k.advisory(), &advisory.Advisory{Verdict: advisory.Verdict(l.runOf(k).Verdict)}).Proved()
}

// keep adds an advisory in its run's place. The latest stays, and so does each earlier one that holds a proof
// which no later one replaces.
func (l *ledger) keep(k kept) {
	all := append(slices.Clone(l.kept), k)
	slices.SortStableFunc(all, func(a, b kept) int { return l.index(a.job) - l.index(b.job) })
	proofs := make([][]advisory.Finding, len(all))
	for i := range all {
		proofs[i] = l.proved(all[i])
	}
	l.kept = nil
	for i, earlier := range all {
		provedAgain := slices.ContainsFunc(proofs[i+1:], func(later []advisory.Finding) bool { return advisory.Covers(later, proofs[i]) })
		gone := func(rerun kept) bool { return l.shownGone(earlier, rerun) }
		if i == len(all)-1 || !provedAgain && !slices.ContainsFunc(all[i+1:], gone) {
			l.kept = append(l.kept, earlier)
		}
	}
	l.fit()
}

// shownGone says whether the latest retest of a proof, on the code that the rerun read, found the flaw gone.
// One on a developer's branch says nothing of a release.
func (l *ledger) shownGone(proof, rerun kept) bool {
	r := l.runOf(rerun)
	if a := rerun.advisory(); a != nil && a.Ref != "" {
		r.Ref = a.Ref
	}
	for _, retest := range slices.Backward(l.Followups) {
		if at := slices.Index(retest.replays(), proof.job); at >= 0 && retest.Status != "" && (retest.Ref == r.Ref || retest.Commit == r.Commit) {
			return at < len(retest.Gone) && retest.Gone[at] // an earlier version recorded only silence, on whatever code
		}
	}
	return false
}

// fit leaves out what the note has no room for, the earliest proof last. Markdown is never cut, since a cut
// could end a code block.
func (l *ledger) fit() {
	const perAdvisory = 1000 // for its markers and its heading
	bare := *l
	bare.kept = nil
	room := maxNote - len(bare.body()) - perAdvisory*len(l.kept)
	for i := range l.kept {
		for _, form := range []*string{&l.kept[i].markdown, &l.kept[i].packed} {
			if len(*form) > room {
				*form = ""
			}
			room -= len(*form)
		}
	}
}
