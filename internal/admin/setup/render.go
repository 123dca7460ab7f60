package setup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/templates"
)

// The files that init writes beside the policy.
const (
	runnerFile   = "runner.toml"
	pipelineFile = "triage.gitlab-ci.yml"
	tokenFile    = "gitlab.token"
	keyFile      = "model.key"
)

func (a *Answers) beside(name string) string { return filepath.Join(filepath.Dir(a.PolicyPath), name) }

func (a *Answers) hasGitLab() bool { return a.GitLabURL != "" }
func (a *Answers) hasModel() bool  { return a.provider().api != "" }
func (a *Answers) hasKey() bool {
	return a.provider().key == keyRequired || a.hasModel() && a.key != ""
}

// policyText is the policy template with the answers in it.
func (a *Answers) policyText() string {
	values := map[string]string{}
	for key, value := range map[string]string{
		"state_dir": a.StateDir, "network.proxy": a.Proxy, "network.ca_file": a.CAFile, "sandbox.runtime": a.Runtime,
		"gitlab.url": a.GitLabURL, "tracker.project": a.Reports, "tracker.token_file": a.beside(tokenFile), "tracker.require_label": a.Label,
		"sandbox.toolchain": cmp.Or(a.Toolchain, a.toolchain().Toolchain), "sandbox.image": a.Image, "registries.kind": a.toolchain().Toolchain, "registries.url": a.Registry,
		"targets.repository": a.Repository, "targets.ref": a.Ref,
		"inference.api": string(a.provider().api), "inference.url": a.ModelURL, "inference.key_file": a.beside(keyFile),
		"inference.output_limit_field": a.provider().limitField, "inference.auth_header": a.provider().header,
	} {
		if value != "" {
			values[key] = quote(value)
		}
	}
	if a.Repository != "" {
		values["targets.name"] = quote(path.Base(a.Repository))
	}
	for key, value := range map[string]string{"gitlab.projects": a.Project, "inference.models": a.Model} {
		if value != "" {
			values[key] = "[" + quote(value) + "]"
		}
	}
	if a.provider().responses && !strings.Contains(a.ModelURL, "/deployments/") { // Azure's older addresses have only Chat Completions
		values["agent.openai_api"] = quote(inside.Responses)
	}
	if window := a.provider().window; window > 0 {
		values["agent.context_window"] = strconv.Itoa(window)
	}
	return fill(string(templates.Must("policy.toml")), values, map[string]bool{
		"gitlab": !a.hasGitLab(), "tracker": !a.hasGitLab(), "targets": a.Repository == "",
		"sandbox.toolchain": a.Toolchain == "", "registries": a.Registry == "",
		"inference": !a.hasModel(), "inference.key_file": !a.hasKey(),
	})
}

// fill sets the values of a template's keys, whether or not they are commented out, and comments out the
// tables and keys that are off. The template has one key to a line, and no comment after a value.
func fill(template string, values map[string]string, off map[string]bool) string {
	var out strings.Builder
	table := ""
	for line := range strings.Lines(template) {
		if strings.HasPrefix(line, "[") {
			table = strings.Trim(line, "[]\n")
		}
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "# "), " = ")
		key := strings.TrimPrefix(table+"."+name, ".")
		if value, ok := values[key]; ok {
			line = name + " = " + value + "\n"
		}
		if (off[table] || off[key]) && line != "\n" && !strings.HasPrefix(line, "#") {
			line = "# " + line
		}
		out.WriteString(line)
	}
	return out.String()
}

func (a *Answers) runnerText() string {
	return strings.NewReplacer(quote("/usr/bin/triagebox"), quote(a.Binary), quote(policy.DefaultPath), quote(a.PolicyPath)).
		Replace(string(templates.Must(runnerFile)))
}

// quote relies on TOML reading every escape that JSON writes.
func quote(s string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSpace(out.String())
}
