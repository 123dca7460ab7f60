package setup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/policy"
)

// suggested lists the presets whose files are at the root of the checkout.
func (a *Answers) suggested() []policy.Toolchain {
	return slices.DeleteFunc(policy.Toolchains(), func(t policy.Toolchain) bool {
		return !slices.ContainsFunc(t.Signs, func(sign string) bool {
			_, err := os.Stat(filepath.Join(a.Checkout, sign))
			return err == nil
		})
	})
}

// toolchain is the preset that was chosen, or else the first that the checkout suggests.
func (a *Answers) toolchain() policy.Toolchain {
	if found := a.suggested(); a.Toolchain == "" && len(found) > 0 {
		return found[0]
	}
	return policy.FindToolchain(a.Toolchain)
}

// toolchainSteps say what the policy still lacks to run the project's code. A suggestion is not applied,
// since no command would work without its image.
func (a *Answers) toolchainSteps(command func(string) string) (steps []string) {
	t := a.toolchain()
	if t.Toolchain == "" {
		return nil
	}
	if a.Toolchain == "" {
		var lines []string
		for _, t := range a.suggested() {
			lines = append(lines, fmt.Sprintf("toolchain = %q", t.Toolchain))
		}
		steps = append(steps, fmt.Sprintf("To reproduce flaws in the project in %s, set this under [sandbox] in the policy:\n%s",
			absolute(cmp.Or(a.Checkout, ".")), strings.Join(lines, ", or ")))
	}
	if a.Image == "" {
		steps = append(steps, fmt.Sprintf("Import an image that has %s, and set image = %q under [sandbox]:\n%s", t.Program, t.Image, command("image import "+t.Image)))
	} else if a.Image != policy.BuiltinImage {
		steps = append(steps, "Import the image, if this host lacks it:\n"+command("image import "+shellWord(a.Image)))
	}
	if a.Registry == "" {
		steps = append(steps, fmt.Sprintf("If the project has dependencies, name your %s mirror under [[registries]] in the policy.", t.Toolchain))
	}
	return steps
}
