package job

import (
	"path"
	"slices"
	"strconv"
	"time"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker/workermsg"
)

// VariableFile is where a file variable's value is stored in the sandbox.
func VariableFile(name string) string { return path.Join(inside.Tmp, ".variables", name) }

// jobEnv is the job's variables with their values, for the checks to search.
func (p *planned) jobEnv() []string {
	env := make([]string, len(p.variables))
	for i, v := range p.variables {
		env[i] = v.Name + "=" + v.Value
	}
	return env
}

// hostEnv points stock clients at the gate.
func (p *planned) hostEnv(g workermsg.Permit) []string {
	env := []string{
		inside.EnvToken + "=" + g.Token,
		inside.EnvMCPURL + "=" + inside.GateURL + inside.MCPPath,
		inside.EnvReportID + "=" + g.ReportID,
		inside.EnvCommit + "=" + g.Job.Commit, inside.EnvBuild + "=" + p.target.Build, inside.EnvTest + "=" + p.target.Test,
		inside.EnvDeadline + "=" + p.agentDeadline(p.policy.Agent.ReplayTimeout.Duration).Format(time.RFC3339),
	}
	if t := p.policy.Tracker; g.Tracker != nil {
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
	env = slices.Concat(env, []string{inside.EnvAPI + "=" + string(inference.API), inside.EnvModel + "=" + model}, p.policy.AgentVariables(p.target))
	env = append(env, inside.EnvImages+"="+strconv.FormatBool(inference.Images))
	if inference.API == policy.Anthropic {
		return append(env, "ANTHROPIC_BASE_URL="+inside.GateURL, "ANTHROPIC_AUTH_TOKEN="+g.Token, "ANTHROPIC_MODEL="+model)
	}
	return append(env, "OPENAI_BASE_URL="+inside.GateURL+"/v1", "OPENAI_API_KEY="+g.Token)
}

// script is the guest's input for a step. The host's variables come last, so no job variable replaces them.
func (p *planned) script(step Step, hostEnv []string) guestmsg.Script {
	var s guestmsg.Script
	for _, v := range p.variables {
		if v.File {
			file := guestmsg.File{Path: VariableFile(v.Name), Data: []byte(v.Value)}
			s.Files, v.Value = append(s.Files, file), file.Path
		}
		s.Env = append(s.Env, v.Name+"="+v.Value)
	}
	s.Env = slices.Concat(s.Env, step.Env, []string{"CI_PROJECT_DIR=" + p.workDir()}, hostEnv)
	s.Body = step.Script
	if step.Args != nil {
		s.Body = guestmsg.Quote(step.Args...)
	}
	if p.target.Setup != "" {
		s.Body = "echo " + guestmsg.Quote("\x1b[32;1m$ # the policy's setup\x1b[0m") + "\n" + guestmsg.WithSetup(p.target.Setup, p.workDir()) + s.Body
	}
	return s
}
