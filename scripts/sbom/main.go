// Command sbom prints a CycloneDX bill of the modules that are linked into a binary:
//
//	sbom BINARY VERSION
//
// It reads only the binary, and prints no time or serial number, so equal binaries get equal bills.
package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
)

type bill struct {
	Format      string `json:"bomFormat"`
	SpecVersion string `json:"specVersion"`
	Version     int    `json:"version"`
	Metadata    struct {
		Component component `json:"component"`
	} `json:"metadata"`
	Components []component `json:"components"`
}

type component struct {
	Type       string     `json:"type"`
	Name       string     `json:"name"`
	Version    string     `json:"version"`
	URL        string     `json:"purl"`
	Hashes     []hash     `json:"hashes,omitempty"`
	Properties []property `json:"properties,omitempty"`
}

type hash struct {
	Algorithm string `json:"alg"`
	Content   string `json:"content"`
}

type property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: sbom BINARY VERSION")
	}
	b, err := describe(os.Args[1], os.Args[2])
	if err == nil {
		out := json.NewEncoder(os.Stdout)
		out.SetIndent("", "  ")
		err = out.Encode(b)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func describe(binary, version string) (bill, error) {
	b := bill{Format: "CycloneDX", SpecVersion: "1.5", Version: 1}
	data, err := os.ReadFile(binary)
	if err != nil {
		return b, err
	}
	info, err := buildinfo.Read(bytes.NewReader(data))
	if err != nil {
		return b, fmt.Errorf("%s: %w", binary, err)
	}
	own := module(info.Main.Path, version)
	own.Type, own.Hashes = "application", []hash{{"SHA-256", fmt.Sprintf("%x", sha256.Sum256(data))}}
	for _, s := range info.Settings {
		own.Properties = append(own.Properties, property{"go:build:" + s.Key, s.Value})
	}
	// Vulnerability scanners know Go's own library by this name.
	b.Metadata.Component, b.Components = own, []component{module("stdlib", "v"+strings.TrimPrefix(info.GoVersion, "go"))}
	for _, dep := range info.Deps {
		dep = cmp.Or(dep.Replace, dep)
		c := module(dep.Path, dep.Version)
		c.Properties = []property{{"go:sum", dep.Sum}}
		b.Components = append(b.Components, c)
	}
	return b, nil
}

func module(path, version string) component {
	return component{Type: "library", Name: path, Version: version, URL: "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")}
}
