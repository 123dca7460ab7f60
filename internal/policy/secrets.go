package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"triagebox/internal/text"
)

// ReadSecret returns the one credential in a file, however an editor saved it. An empty path gives "".
func ReadSecret(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("can't read a credential that the policy names: %w; put it in that file, with mode 0600", err)
	}
	secret, err := text.Decode(data)
	if err != nil {
		return "", fmt.Errorf("can't read the credential in %s: %w", path, err)
	}
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return "", fmt.Errorf("%s is empty: put the credential in it", path)
	}
	if strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII || r == '"' }) {
		return "", fmt.Errorf("%s holds spaces, quotes or several lines: put the credential in it alone", path)
	}
	return secret, nil
}

// TokenFiles lists the files that hold a token or an API key.
func (p *Policy) TokenFiles() []string {
	files := []string{p.Tracker.TokenFile, p.GitLab.TriggerTokenFile}
	if p.Inference != nil {
		files = append(files, p.Inference.KeyFile)
	}
	for _, t := range p.Targets {
		files = append(files, t.TokenFile)
	}
	for _, s := range p.MCP {
		files = append(files, s.TokenFile)
	}
	for _, r := range p.Registries {
		files = append(files, r.TokenFile)
	}
	return distinct(files)
}

// CredentialFiles lists the token files and the keys of client certificates.
func (p *Policy) CredentialFiles() []string {
	files := append(p.TokenFiles(), p.Network.ClientKeyFile, p.GitLab.ClientKeyFile, p.Tracker.ClientKeyFile)
	if p.Inference != nil {
		files = append(files, p.Inference.ClientKeyFile)
	}
	for _, s := range p.MCP {
		files = append(files, s.ClientKeyFile)
	}
	for _, r := range p.Registries {
		files = append(files, r.ClientKeyFile)
	}
	return distinct(files)
}

func distinct(files []string) []string {
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(f string) bool { return f == "" })
}
