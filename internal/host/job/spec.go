package job

import (
	"cmp"

	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
)

func (j *job) workDir() string { return cmp.Or(j.desc.ProjectDir, inside.Work) }

// ownProject reports whether the code under triage is the pipeline's project as it stands.
func (p *planned) ownProject() bool {
	return p.desc.Project.Dir != "" || p.target.Name == "" && p.desc.Ref == ""
}

// scriptSpec adds to a tree's sandbox what only the script gets.
func (i *isolated) scriptSpec(spec sandbox.Spec, project, report string) sandbox.Spec {
	spec.Network = i.gate.Sandbox()
	spec.ReadOnly = append(spec.ReadOnly, sandbox.Mount{Source: report, Target: inside.Report})
	switch {
	case i.workDir() == inside.Work:
	case i.ownProject():
		spec.Overlays[0].Aliases = []string{i.workDir()}
	default:
		spec.Overlays = append(spec.Overlays, sandbox.Mount{Source: project, Target: i.workDir()})
	}
	return spec
}
