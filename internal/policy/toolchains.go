package policy

import (
	_ "embed"

	"github.com/pelletier/go-toml/v2"
)

//go:embed toolchains.toml
var toolchainTable string

// Toolchain is a preset: a row of toolchains.toml, which explains its columns.
type Toolchain struct {
	Environment
	Signs, Variables []string
	Program, Image   string
	Client, Warm     string
}

// Toolchains returns the presets.
func Toolchains() []Toolchain {
	var table struct{ Toolchains []Toolchain }
	_ = toml.Unmarshal([]byte(toolchainTable), &table) // a test reads it
	return table.Toolchains
}

// FindToolchain returns the preset of that name, or an empty one.
func FindToolchain(name string) Toolchain {
	if name == "" {
		return Toolchain{}
	}
	for _, t := range Toolchains() {
		if t.Toolchain == name {
			return t
		}
	}
	return Toolchain{}
}

// ToolchainNames lists the presets. Every process asks, for init's help, so it parses nothing.
func ToolchainNames() []string { return []string{"go", "npm", "pip", "maven", "bundler"} }
