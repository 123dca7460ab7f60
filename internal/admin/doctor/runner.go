package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// DefaultRunnerConfig is where GitLab Runner's system service keeps its settings.
const DefaultRunnerConfig = "/etc/gitlab-runner/config.toml"

// runnerConfig has no field for the runner's token, so that it can't reach a message.
type runnerConfig struct {
	Concurrent int           `toml:"concurrent"`
	Runners    []runnerEntry `toml:"runners"`
}

type runnerEntry struct {
	Name        string `toml:"name"`
	URL         string `toml:"url"`
	Executor    string `toml:"executor"`
	Limit       int    `toml:"limit"`
	OutputLimit int    `toml:"output_limit"`
	// The runner's own limits on two stages. It signals them as it does a cancel.
	PrepareTimeout any    `toml:"prepare_timeout"`
	SourcesTimeout any    `toml:"get_sources_timeout"`
	PreGetSources  string `toml:"pre_get_sources_script"`
	PostGetSources string `toml:"post_get_sources_script"`
	PreBuild       string `toml:"pre_build_script"`
	PostBuild      string `toml:"post_build_script"`
	Custom         struct {
		ConfigExec  string   `toml:"config_exec"`
		ConfigArgs  []string `toml:"config_args"`
		PrepareExec string   `toml:"prepare_exec"`
		PrepareArgs []string `toml:"prepare_args"`
		RunExec     string   `toml:"run_exec"`
		RunArgs     []string `toml:"run_args"`
		CleanupExec string   `toml:"cleanup_exec"`
		CleanupArgs []string `toml:"cleanup_args"`
		Graceful    int      `toml:"graceful_kill_timeout"`
	} `toml:"custom"`
}

// stageCall is one of the four commands, as the runner would call it.
type stageCall struct {
	name, program string
	// command is the arguments less the policy's flag.
	command, policy string
}

func (r *runnerEntry) stages() []stageCall {
	c := r.Custom
	return []stageCall{
		newStageCall("config", c.ConfigExec, c.ConfigArgs), newStageCall("prepare", c.PrepareExec, c.PrepareArgs),
		newStageCall("run", c.RunExec, c.RunArgs), newStageCall("cleanup", c.CleanupExec, c.CleanupArgs),
	}
}

func newStageCall(name, program string, args []string) stageCall {
	s := stageCall{name: name, program: program, policy: policy.DefaultPath}
	var rest []string
	for i := 0; i < len(args); i++ {
		if path, ok := strings.CutPrefix(args[i], "--policy="); ok {
			s.policy = path
		} else if args[i] == "--policy" && i+1 < len(args) {
			i++
			s.policy = args[i]
		} else {
			rest = append(rest, args[i])
		}
	}
	s.command = strings.Join(rest, " ")
	return s
}

// sameFile counts a relative path as another file, since the runner calls each stage in a new directory.
func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return filepath.IsAbs(a) && errA == nil && errB == nil && os.SameFile(first, second)
}

const register = "register one with `sudo gitlab-runner register --executor custom --template-config FILE`, where FILE is the runner.toml from `triagebox init`"

func (e *exam) runner(context.Context) {
	const id = "runner"
	if e.policy.Path == "" || e.policy.GitLab.URL == "" && e.RunnerConfig == "" {
		return
	}
	path := cmp.Or(e.RunnerConfig, DefaultRunnerConfig)
	config, err := readRunnerConfig(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && e.RunnerConfig == "":
		e.note(id, Warning, "there is no "+path+", so no runner is registered here", register)
		return
	case errors.Is(err, fs.ErrPermission):
		e.note(id, Skipped, "this user can't read "+path, withSudo)
		return
	case e.failed(id, err, "mend "+path+", or name the runner's file with --runner-config"):
		return
	}
	ours := slices.DeleteFunc(config.Runners, func(r runnerEntry) bool {
		return !slices.ContainsFunc(r.stages(), func(s stageCall) bool {
			return (strings.Contains(filepath.Base(s.program), "triagebox") || sameFile(s.program, e.self)) && sameFile(s.policy, e.policy.Path)
		})
	})
	if len(ours) == 0 {
		e.note(id, Failed, fmt.Sprintf("no runner in %s calls triagebox with the policy %s", path, e.policy.Path), register)
	}
	for _, r := range ours {
		name := fmt.Sprintf("%s in %s", cmp.Or(r.Name, "the runner"), path)
		problems := r.problems(e.policy, e.self, config.Concurrent)
		for _, c := range problems {
			e.note(id, c.Status, name+": "+c.Detail, c.Fix)
		}
		if len(problems) == 0 {
			e.ok(id, "%s calls all four stages with this policy", name)
		}
	}
}

func readRunnerConfig(path string) (config runnerConfig, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return config, err
	}
	doc, err := text.Decode(data)
	if err == nil {
		err = toml.Unmarshal([]byte(doc), &config)
	}
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decode.Position()
		err = fmt.Errorf("%s:%d: %w", path, line, err)
	}
	return config, err
}

// A cancelled stage takes up to sealSeconds to sign its dossier. After abandonSeconds the runner starts
// cleanup without waiting for it.
const (
	sealSeconds    = 20
	abandonSeconds = 300
)

// The runner keeps defaultOutputLimit of a log unless it is told otherwise. Our own lines take under hostLines.
const defaultOutputLimit, hostLines = 4096, 3 * policy.MiB

// outputLimit is the least, in KiB, that holds any job's log.
func outputLimit(p *policy.Policy) int {
	largest := p.OwnProject().LogSize
	for _, target := range p.Targets {
		largest = max(largest, target.LogSize)
	}
	return int((largest + hostLines) >> 10)
}

func (r *runnerEntry) problems(p *policy.Policy, self string, concurrent int) (found []Check) {
	add := func(status Status, when bool, detail, fix string) {
		if when {
			found = append(found, Check{Status: status, Detail: detail, Fix: fix})
		}
	}
	add(Failed, r.Executor != "custom", fmt.Sprintf("its executor is %q, so its jobs never reach triagebox", r.Executor), `set executor = "custom"`)
	for _, s := range r.stages() {
		program, err := exec.LookPath(s.program)
		setProgram := fmt.Sprintf("set %s_exec = %q", s.name, self)
		add(Failed, err != nil, fmt.Sprintf("%s_exec is %q, which is no program", s.name, s.program), setProgram)
		add(Warning, err == nil && !sameFile(program, self), fmt.Sprintf("%s_exec is %s, and not the binary that made these checks", s.name, s.program), setProgram)
		if detail, fix, _ := exposure(program, othersWrite); detail != "" && s.name == "run" {
			add(Failed, true, "it runs as root, and "+detail, fix)
		}
		add(Failed, s.command != s.name || !sameFile(s.policy, p.Path), fmt.Sprintf("%s_args doesn't name its stage and this policy", s.name),
			fmt.Sprintf("set %s_args = [%[1]q, \"--policy\", %q]", s.name, p.Path))
	}
	add(Warning, r.Custom.Graceful <= sealSeconds || r.Custom.Graceful >= abandonSeconds,
		fmt.Sprintf("graceful_kill_timeout is not between %d and %d seconds", sealSeconds, abandonSeconds), "set graceful_kill_timeout = 30 under [runners.custom]")
	add(Warning, r.URL != "" && !strings.EqualFold(strings.TrimRight(r.URL, "/"), p.GitLab.URL),
		"its url differs from gitlab.url, which receives its jobs' tokens", "make both name the same instance")
	add(Warning, r.PreGetSources+r.PostGetSources+r.PreBuild+r.PostBuild != "",
		"it has pre_ or post_ scripts, which triagebox never runs", "move them to sandbox.setup in the policy")
	add(Warning, cmp.Or(r.OutputLimit, defaultOutputLimit) < outputLimit(p),
		fmt.Sprintf("its output_limit of %d KiB lets a job's own output push the verdict out of the log", cmp.Or(r.OutputLimit, defaultOutputLimit)),
		fmt.Sprintf("set output_limit = %d or more for this runner, or lower log_size in the policy", outputLimit(p)))
	add(Warning, r.PrepareTimeout != nil || r.SourcesTimeout != nil,
		"a job that hits its prepare_timeout or get_sources_timeout is recorded as cancelled, since the runner signals both alike", "remove them: the job's timeout bounds both stages")
	add(Warning, min(concurrent, cmp.Or(r.Limit, concurrent)) > p.MaxJobs,
		fmt.Sprintf("it takes more jobs than max_jobs (%d), and the others would wait here while their time runs", p.MaxJobs),
		fmt.Sprintf("set limit = %d for this runner, or raise max_jobs", p.MaxJobs))
	return found
}
