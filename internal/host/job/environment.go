package job

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/guest"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker"
)

// shortestSecret keeps a dummy such as "x" or "none" from matching every value.
const shortestSecret = 6

// HoldsSecret reports whether a value contains any of the secrets.
func HoldsSecret(value string, secrets []string) bool {
	return slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= shortestSecret && strings.Contains(value, s) })
}

// VariableFile is where a file variable's value is stored in the sandbox.
func VariableFile(name string) string { return path.Join(inside.Tmp, ".variables", name) }

// admitVariables drops copies of the policy's own credentials, which only the supervisor can recognise.
func (j *job) admitVariables() {
	j.secrets = slices.DeleteFunc(j.secrets, func(s string) bool { return len(s) < shortestSecret })
	for _, v := range j.desc.Variables {
		if HoldsSecret(v.Value, j.secrets) {
			j.log.Printf("withheld, since it holds a credential of the policy's: %s", v.Name)
		} else {
			j.variables = append(j.variables, v)
		}
	}
}

// jobEnv is the job's variables with their values, for the checks to search.
func (j *job) jobEnv() []string {
	env := make([]string, len(j.variables))
	for i, v := range j.variables {
		env[i] = v.Name + "=" + v.Value
	}
	return env
}

// hostEnv points stock clients at the gate.
func (j *job) hostEnv(g worker.Grant) []string {
	// The agent stops early enough for its reproducer to be replayed within a pipeline's timeout.
	margin := min(j.timeout/5, 2*j.policy.Agent.ReplayTimeout.Duration+time.Minute)
	env := []string{
		inside.EnvToken + "=" + g.Token,
		inside.EnvMCPURL + "=" + inside.GateURL + inside.MCPPath,
		inside.EnvReportID + "=" + g.ReportID,
		inside.EnvDeadline + "=" + j.deadline.Add(-margin).Format(time.RFC3339),
	}
	if t := j.policy.Tracker; g.Tracker != nil {
		env = append(env,
			t.IDVariable+"="+g.ReportID,
			t.URLVariable+"="+inside.GateURL+inside.TrackerMCPPath,
			t.TokenVariable+"="+g.Token)
	}
	inference := g.Inference
	if inference == nil {
		return append(env, inside.EnvAPI+"=")
	}
	model := inference.Models[0]
	env = append(env,
		inside.EnvAPI+"="+string(inference.API),
		inside.EnvModel+"="+model,
		inside.EnvMaxTurns+"="+strconv.Itoa(j.policy.Agent.MaxTurns),
		inside.EnvContextWindow+"="+strconv.Itoa(j.policy.Agent.ContextWindow),
		inside.EnvMaxOutput+"="+strconv.FormatInt(inference.MaxOutputTokens, 10),
		inside.EnvInstructions+"="+j.policy.Agent.Instructions)
	if inference.API == policy.Anthropic {
		return append(env, "ANTHROPIC_BASE_URL="+inside.GateURL, "ANTHROPIC_AUTH_TOKEN="+g.Token, "ANTHROPIC_MODEL="+model)
	}
	return append(env, "OPENAI_BASE_URL="+inside.GateURL+"/v1", "OPENAI_API_KEY="+g.Token)
}

// script is the guest's input for a step. The host's variables come last, so no job variable replaces them.
func (j *job) script(step Step, hostEnv []string) guest.Script {
	var s guest.Script
	for _, v := range j.variables {
		if v.File {
			file := guest.File{Path: VariableFile(v.Name), Data: []byte(v.Value)}
			s.Files, v.Value = append(s.Files, file), file.Path
		}
		s.Env = append(s.Env, v.Name+"="+v.Value)
	}
	s.Env = slices.Concat(s.Env, step.Env, []string{"CI_PROJECT_DIR=" + j.workDir()}, hostEnv)
	s.Body = step.Script
	if step.Args != nil {
		s.Body = guest.Quote(step.Args...)
	}
	if j.target.Setup != "" {
		s.Body = "echo " + guest.Quote("\x1b[32;1m$ # the policy's setup\x1b[0m") + "\n" + j.setup(j.workDir()) + s.Body
	}
	return s
}

// setup runs in /work, in the step's own shell so that its exports and servers last, and then moves to dir.
func (j *job) setup(dir string) string {
	return "cd " + inside.Work + "\n" + j.target.Setup + "\nset -e; cd " + guest.Quote(dir) + "\n"
}

func (j *job) workDir() string { return cmp.Or(j.desc.ProjectDir, inside.Work) }

// ownProject reports whether the code under triage is the pipeline's project as it stands.
func (j *job) ownProject() bool {
	return j.desc.Project.Dir != "" || j.target.Name == "" && j.desc.Ref == ""
}

// spec is the job's sandbox over the given inputs.
func (j *job) spec(source, project, report string) sandbox.Spec {
	spec := j.replaySpec(source)
	spec.Network = j.gate.Sandbox()
	spec.ReadOnly = append(spec.ReadOnly, sandbox.Mount{Source: report, Target: inside.Report})
	switch {
	case j.workDir() == inside.Work:
	case j.ownProject():
		spec.Overlays[0].Aliases = []string{j.workDir()}
	default:
		spec.Overlays = append(spec.Overlays, sandbox.Mount{Source: project, Target: j.workDir()})
	}
	return spec
}

// replaySpec has the source and the toolchain, and no network, report or project.
func (j *job) replaySpec(source string) sandbox.Spec {
	spec := sandbox.Spec{
		Image:    j.image,
		ReadOnly: []sandbox.Mount{{Source: source, Target: inside.Source}},
		Overlays: []sandbox.Mount{{Source: source, Target: inside.Work}},
	}
	for _, m := range j.policy.Sandbox.Mounts {
		spec.ReadOnly = append(spec.ReadOnly, sandbox.Mount{Source: m.Source, Target: m.Target})
	}
	return spec
}
