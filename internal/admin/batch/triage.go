package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/admin/inbox"
	"triagebox/internal/dossier"
	"triagebox/internal/report"
	"triagebox/internal/text"
)

// input is a file to read. One that the user named may be a link; one that was found in a directory may not.
type input struct {
	path string
	read func(string) (report.Raw, error)
}

// Triage runs a job for each report in the files and directories at paths, which are absolute, and ends with the
// inbox. It fails if a report did, but only after all the others.
func Triage(ctx context.Context, o Options, paths []string) error {
	b, err := Open(o)
	if err != nil {
		return err
	}
	defer b.Close()
	if _, backtest := b.Contents(); backtest != "" {
		return fmt.Errorf("%s holds a backtest's case, which this batch would replace or take for a report: give the batch an --out of its own", backtest)
	}
	failed, err := b.triage(ctx, paths)
	if err != nil {
		return err
	}
	fmt.Fprintln(b.Log)
	err = inbox.Show(ctx, b.Job.Policy, inbox.Options{Results: b.Out}, b.Log)
	b.Printf("each report's results are in a directory of %s", b.Out)
	if failed > 0 {
		err = errors.Join(err, fmt.Errorf("reports that failed: %d; mend the cause and run the same command again, which skips the others", failed))
	}
	return err
}

func (b *Batch) triage(ctx context.Context, paths []string) (failed int, err error) {
	inputs, err := b.gather(paths)
	if err != nil {
		return 0, err
	}
	var files []*File
	for _, in := range inputs {
		b.Job.Skip = append(b.Job.Skip, in.path) // no agent may find another report in the source
		switch f, err := List(ctx, in.path, in.read); {
		case ctx.Err() != nil:
			return 0, context.Cause(ctx)
		case err != nil:
			failed++
			b.Printf("FAILED: %v", err)
		case len(f.Findings) == 0:
			b.Printf("%q has no findings", in.path)
		default:
			files = append(files, f)
		}
	}
	jobs, err := b.plan(files)
	if err != nil {
		return 0, err
	}
	if err := b.checkCode(jobs); err != nil {
		return 0, err
	}
	b.warnOfOrder(jobs)
	results, err := b.Run(ctx, jobs)
	for _, r := range results {
		if r.Err != nil {
			failed++
		}
	}
	return failed, err
}

// gather returns each file once, in order of name.
func (b *Batch) gather(paths []string) (inputs []input, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			inputs = append(inputs, input{path, report.ReadNamedFile})
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, fmt.Errorf("can't read the reports: %w; check --report", err)
		}
		before := len(inputs)
		for _, entry := range entries {
			switch name, inner := entry.Name(), filepath.Join(path, entry.Name()); {
			case isClutter(name) || inner == b.Out || path == b.Out && entry.IsDir():
			case entry.IsDir():
				b.Printf("%q is left out, since it is a directory: add it with --report", inner)
			default:
				inputs = append(inputs, input{inner, report.ReadFile})
			}
		}
		if len(inputs) == before {
			return nil, fmt.Errorf("%s holds no reports; check --report", path)
		}
	}
	slices.SortStableFunc(inputs, func(x, y input) int {
		return cmp.Or(strings.Compare(filepath.Base(x.path), filepath.Base(y.path)), strings.Compare(x.path, y.path))
	})
	return slices.CompactFunc(inputs, func(x, y input) bool { return x.path == y.path }), nil
}

// isClutter knows what editors and file managers leave in a directory.
func isClutter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~") ||
		strings.EqualFold(name, "Thumbs.db") || strings.EqualFold(name, "desktop.ini")
}

// plan gives each report an id of its own, and its earlier reports: the results that are there and belong to no
// report of this batch, then the reports before it.
func (b *Batch) plan(files []*File) (jobs []Job, err error) {
	entries, err := os.ReadDir(b.Out)
	// The results of single jobs lie under any name. Other results may already name their ids.
	elsewhere := map[string]bool{}
	for _, entry := range entries {
		if d := b.whole(entry.Name()); d != nil {
			if elsewhere[d.Report.ID] = true; d.Report.Input != nil { // an earlier batch's report may lie in the source too
				b.Job.Skip = append(b.Job.Skip, d.Report.Input.File)
			}
		}
	}
	slices.Sort(b.Job.Skip)
	b.Job.Skip = slices.Compact(b.Job.Skip) // a file may have thousands of results
	for _, entry := range entries {
		delete(elsewhere, entry.Name())
	}
	var names Names
	code := b.code()
	for _, f := range files {
		for i, finding := range f.Findings {
			j := Job{Description: b.Job, Read: f.Reader(i + 1)}
			in := &dossier.Input{File: f.Path, Digest: finding.Digest, Code: code}
			id := finding.ID
			if len(f.Findings) > 1 && !finding.Named {
				id = numbered(id, i+1)
			}
			j.Name = names.Take(id, func(name string) bool { return elsewhere[name] || b.isAnothers(name, *in) })
			j.Description.ReportID, j.Description.ReportFile, j.Description.Input = j.Name, f.Path, in
			jobs = append(jobs, j)
		}
	}
	var earlier []string
	for _, entry := range entries {
		if entry.IsDir() && !names.taken[entry.Name()] && report.CheckID(entry.Name()) == nil {
			earlier = append(earlier, entry.Name())
		}
	}
	for i := range jobs {
		jobs[i].Description.Earlier.Dir, jobs[i].Description.Earlier.IDs = b.Out, slices.Clip(earlier)
		earlier = append(earlier, jobs[i].Name)
	}
	return jobs, err
}

// code is the flags that choose what is triaged. A ref counts by its name, so a batch resumes after its branch has moved.
func (b *Batch) code() string {
	dir, _ := filepath.EvalSymlinks(b.Job.Project.Dir) // a job says what is wrong with it
	flags := "--source " + cmp.Or(dir, b.Job.Project.Dir)
	for _, flag := range [][2]string{{" --ref ", b.Job.Project.Ref}, {" --target ", b.Job.Target}, {" --image ", b.Job.Image}} {
		if flag[1] != "" {
			flags += flag[0] + flag[1]
		}
	}
	return flags
}

// checkCode refuses to pass off the results of other code as this batch's. To replace them could lose a proof.
func (b *Batch) checkCode(jobs []Job) error {
	var unknown []string
	for _, j := range jobs {
		switch d := b.done(j); {
		case d == nil:
		case d.Report.Input == nil || d.Report.Input.Code == "":
			unknown = append(unknown, j.Name)
		case d.Report.Input.Code != j.Description.Input.Code:
			return fmt.Errorf("%s holds a triage with %s, and this batch has %s: name another --out, remove those results, or leave their report out",
				filepath.Join(b.Out, j.Name), text.Line(d.Report.Input.Code, 1000), j.Description.Input.Code)
		}
	}
	if len(unknown) > 0 {
		b.Printf("results that are kept, and don't say which source or ref they are of: %d, such as %s", len(unknown), unknown[0])
	}
	return nil
}

// warnOfOrder names the reports that no comparison will join: a job ignores later ones, and a finished one compares no more.
func (b *Batch) warnOfOrder(jobs []Job) {
	finished := ""
	for _, j := range slices.Backward(jobs) {
		if b.done(j) != nil {
			finished = j.Name
		} else if finished != "" {
			b.Printf("%s is not compared with %s or other finished reports after it by name; to compare them, remove %s and name only its report, with --batch",
				j.Name, finished, filepath.Join(b.Out, j.Name))
		}
	}
}

// isAnothers reports whether the results under name came from another file that said something else.
func (b *Batch) isAnothers(name string, in dossier.Input) bool {
	d := b.whole(name)
	return d != nil && d.Report.Input != nil && d.Report.Input.File != in.File && d.Report.Input.Digest != in.Digest
}

// Names hands out the names of a batch's directories.
type Names struct {
	taken map[string]bool
	last  map[string]int
}

// Take returns id, or else the first of id-2, id-3 and so on that is neither taken nor in use.
func (n *Names) Take(id string, inUse func(name string) bool) string {
	if n.taken == nil {
		n.taken, n.last = map[string]bool{}, map[string]int{}
	}
	for {
		name := id
		if n.last[id]++; n.last[id] > 1 {
			name = numbered(id, n.last[id])
		}
		if !n.taken[name] && !inUse(name) {
			n.taken[name] = true
			return name
		}
	}
}

// numbered stays within the length of an id.
func numbered(id string, n int) string { return fmt.Sprintf("%.110s-%d", id, n) }
