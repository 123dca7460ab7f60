package job

import (
	"slices"
	"strings"

	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// ChooseTarget picks the code under triage: the target that the job names, else the one that was
// asked for earlier, else the one that the report's labels name, else the default. The tracker is asked only
// when its answer decides.
func ChooseTarget(p *policy.Policy, desc Description, hints func() (tracker.Hints, error)) (policy.Target, error) {
	if desc.Target == "" && (len(p.Targets) == 0 || desc.Project.Dir != "") {
		return p.OwnProject(), nil
	}
	picks := func(t policy.Target) bool { return t.Name == desc.Target }
	if desc.Target == "" {
		var err error
		if picks, err = byHints(p.Targets, hints); err != nil {
			return policy.Target{}, err
		}
	}
	var names []string
	var picked []policy.Target
	for _, t := range p.Targets {
		names = append(names, t.Name)
		if picks(t) {
			picked = append(picked, t)
		}
	}
	known := strings.Join(names, ", ")
	switch {
	case len(picked) == 1:
		return picked[0], nil
	case len(names) == 0:
		return policy.Target{}, Refuse("the job asks for the target %q, but the policy has no [[targets]]", desc.Target)
	case desc.Target != "":
		return policy.Target{}, Refuse("the policy has no target %q: choose one of %s", desc.Target, known)
	case len(picked) > 1:
		return policy.Target{}, Refuse("the report's labels pick both %s and %s: remove one, or set TRIAGE_TARGET", picked[0].Name, picked[1].Name)
	}
	return policy.Target{}, Refuse("nothing says which code the report is about: set TRIAGE_TARGET to one of %s, label the report, or mark a target default = true", known)
}

func byHints(targets []policy.Target, hints func() (tracker.Hints, error)) (func(policy.Target) bool, error) {
	if len(targets) > 1 || targets[0].Label != "" {
		have, err := hints()
		if err != nil {
			return nil, err
		}
		for _, picks := range []func(policy.Target) bool{
			func(t policy.Target) bool { return t.Name == have.Target },
			func(t policy.Target) bool { return t.Label != "" && slices.Contains(have.Labels, t.Label) },
		} {
			if slices.ContainsFunc(targets, picks) {
				return picks, nil
			}
		}
	}
	return func(t policy.Target) bool { return t.Default || len(targets) == 1 && t.Label == "" }, nil
}

// chooseImage lets a job select only among the images that the policy lists.
func chooseImage(p *policy.Policy, target policy.Target, wish string) (string, error) {
	if wish == "" {
		return target.Image, nil
	}
	listed := p.Images(target)
	if !slices.Contains(listed, wish) {
		return "", Refuse("the job asks for the image %q, which the policy doesn't list (it has %s): remove `image:`, or have the admin import it and add it to sandbox.images",
			wish, strings.Join(listed, ", "))
	}
	return wish, nil
}
