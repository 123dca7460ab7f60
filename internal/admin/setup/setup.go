// Package setup is `triagebox init`: it turns flags and prompts into a policy, the runner's template, the
// CI job and the credential files.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/durable"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/templates"
)

// Answers is what init is told. Questions describes the settings.
type Answers struct {
	// PolicyPath and Binary are absolute. The other files go beside the policy.
	PolicyPath, Binary string

	GitLabURL, Project, Reports, Label, Repository, Ref string
	Provider, ModelURL, Model                           string
	Runtime, StateDir, CAFile, Proxy                    string
	Toolchain, Image, Registry                          string
	// Checkout is where to look for a toolchain to suggest. Empty is the working directory.
	Checkout string

	// TokenFrom and KeyFrom name files to copy the credentials from, or "-" for standard input.
	TokenFrom, KeyFrom string
	// Force allows replacing files.
	Force bool

	token, key string
}

type file struct{ path, content string }

// Run writes the files and prints the next steps. It prompts if in, which may be nil, is a terminal.
func Run(ctx context.Context, a Answers, in *os.File, out io.Writer) error {
	if err := a.gather(ctx, in, out); err != nil {
		return err
	}
	if _, err := policyfile.Parse([]byte(a.policyText()), a.PolicyPath); err != nil {
		return fmt.Errorf("these answers make no valid policy, so nothing was written:\n%w", err)
	}
	for _, f := range a.files() {
		if err := f.write(a.Force); err != nil {
			return fmt.Errorf("can't write %s: %w", f.path, err)
		}
		fmt.Fprintln(out, "Wrote", f.path)
	}
	fmt.Fprintln(out, "\nNext:")
	for i, step := range a.nextSteps() {
		fmt.Fprintf(out, "%d. %s\n", i+1, strings.ReplaceAll(step, "\n", "\n     "))
	}
	return nil
}

// gather writes nothing, so that a refusal or Ctrl-C leaves the host as it was.
func (a *Answers) gather(ctx context.Context, in *os.File, out io.Writer) error {
	if err := checkWritable(a.PolicyPath); err != nil {
		return err
	}
	t, err := openTerminal(ctx, in, out)
	if err != nil {
		return err
	}
	if t != nil {
		defer t.restore()
	}
	// Asked first, so that nobody answers every question only to be refused.
	if err := a.mayReplace(t, []file{{path: a.PolicyPath}}); err != nil {
		return err
	}
	if err := a.settle(t); err != nil {
		return err
	}
	if err := a.settleSecrets(t); err != nil {
		return err
	}
	return a.mayReplace(t, a.files())
}

func (a *Answers) mayReplace(t *terminal, files []file) error {
	for _, f := range files {
		if a.Force || !exists(f.path) {
			continue
		}
		if t != nil {
			err := t.ask(f.path+" exists. Replace it, and the other files that init writes? (y/N)", "", false, func(answer string) error {
				answer = strings.ToLower(strings.TrimSpace(answer))
				a.Force = answer == "y" || answer == "yes"
				return nil
			})
			if err != nil || a.Force {
				return err
			}
		}
		return fmt.Errorf("%s exists, so nothing was written: edit it, or replace it with --force", f.path)
	}
	return nil
}

func (a *Answers) settleSecrets(t *terminal) error {
	if a.TokenFrom == "-" && a.KeyFrom == "-" && t == nil {
		return errors.New("only one credential can come from standard input: give a file for the other")
	}
	for _, s := range []struct {
		flag, from, prompt string
		used               bool
		into               *string
	}{
		{"--gitlab-token-from", a.TokenFrom, "Access token for " + a.Reports + ", with the api scope and the Reporter role", a.hasGitLab(), &a.token},
		{"--model-key-from", a.KeyFrom, "The model's API key", a.hasModel() && (a.provider().key != keyNone || a.KeyFrom != ""), &a.key},
	} {
		var err error
		switch {
		case !s.used && s.from != "":
			err = fmt.Errorf("%s has no effect without --gitlab-url or --provider, whose credential it is", s.flag)
		case !s.used:
		case t != nil && (s.from == "" || s.from == "-"):
			err = t.ask(s.prompt+" (hidden; empty to skip)", "", true, func(answer string) error {
				if *s.into = strings.TrimSpace(answer); strings.ContainsFunc(*s.into, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) {
					return errors.New("that has spaces or quotes: paste the credential alone")
				}
				return nil
			})
		case s.from != "":
			*s.into, err = readSecret(s.flag, s.from)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readSecret(flag, from string) (string, error) {
	if from == "-" {
		from = "/dev/stdin"
	}
	if !exists(from) { // the value may be the credential itself, so it is not repeated
		return "", fmt.Errorf("%s names no file: it takes a file that holds the credential, or - for standard input", flag)
	}
	return policy.ReadSecret(from)
}

// files puts the policy last, since its presence starts the timers.
func (a *Answers) files() []file {
	var files []file
	for _, f := range a.credentials() {
		// An empty file has the right mode when an editor fills it. A credential in place is kept.
		if f.content != "" || !exists(f.path) {
			files = append(files, f)
		}
	}
	return append(files,
		file{a.beside(runnerFile), a.runnerText()},
		file{a.beside(pipelineFile), string(templates.Must(pipelineFile))},
		file{a.PolicyPath, a.policyText()})
}

func (a *Answers) credentials() (files []file) {
	if a.hasGitLab() {
		files = append(files, file{a.beside(tokenFile), a.token})
	}
	if a.hasKey() {
		files = append(files, file{a.beside(keyFile), a.key})
	}
	return files
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// checkWritable looks at the nearest directory that exists.
func checkWritable(policyPath string) error {
	if info, err := os.Stat(policyPath); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory: give --policy the file's name, such as %s", policyPath, filepath.Join(policyPath, "policy.toml"))
	}
	dir := filepath.Dir(policyPath)
	for !exists(dir) {
		dir = filepath.Dir(dir)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("can't write in %s: %w; run this with sudo, or name another place with --policy", dir, err)
	}
	return nil
}

// write makes the file whole before it gets its name, with mode 0600 whatever an earlier one had.
func (f file) write(replace bool) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o755); err != nil {
		return err
	}
	if replace {
		return durable.WriteFile(f.path, []byte(f.content), nil)
	}
	return durable.Create(f.path, []byte(f.content))
}
