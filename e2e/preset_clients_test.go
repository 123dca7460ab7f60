//go:build toolchains

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/host/image"
)

// The image is Debian's, with each client as Debian ships it.
func TestPresetsWithRealClients(t *testing.T) {
	h := newHost(t, `agent.replay_timeout = "10m"`)
	name, _ := h.importRoot("toolchains.tar")
	h.configure(fmt.Sprintf("sandbox.image = %q", name))
	lease, err := image.NewStore(h.stateDir).Use(name)
	must(t, err)
	defer lease.Close()
	for _, p := range []preset{npmProject(t), pipProject(t, lease.Root), mavenProject(t, lease.Root), bundlerProject(t, lease.Root)} {
		t.Run(p.toolchain, func(t *testing.T) {
			own := *h
			own.t = t
			p.confirm(&own)
		})
	}
}

// inImage returns the name of the first file that matches, which holds a version that Debian chooses.
func inImage(t *testing.T, root, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(root, pattern))
	if len(found) == 0 {
		t.Fatalf("the image lacks %s", pattern)
	}
	return filepath.Base(found[0])
}

func tarred(t *testing.T, files ...string) string {
	t.Helper()
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for ; len(files) > 0; files = files[2:] {
		must(t, archive.WriteHeader(&tar.Header{Name: files[0], Mode: 0o644, Size: int64(len(files[1]))}))
		_, err := archive.Write([]byte(files[1]))
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(content))
	_ = w.Close() // a Buffer can't fail
	return out.String()
}

// withPages adds index pages of one media type, in which REGISTRY stands for the registry's own address.
func withPages(files served, mediaType string, pages served) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, ok := pages[r.URL.Path]; ok {
			w.Header().Set("Content-Type", mediaType)
			_, _ = w.Write([]byte(strings.ReplaceAll(page, "REGISTRY", "http://"+r.Host+"/repo")))
		} else {
			files.ServeHTTP(w, r)
		}
	})
}

// npmProject has a lock file that names the public registry, as most do, and a package with an install script.
func npmProject(t *testing.T) preset {
	const (
		code     = "module.exports = (dir, name) => dir + '/' + name + require('./installed')"
		manifest = `"name": "join", "version": "1.0.0", "scripts": {"postinstall": "echo \"module.exports = ''\" >installed.js"}`
		flaw     = "module.exports = name => require('fs').readFileSync(require('join')('pages', name), 'utf8')"
		needs    = `"name": "app", "dependencies": {"join": "^1.0.0"}`
	)
	archive := gzipped(tarred(t, "package/package.json", "{"+manifest+"}", "package/index.js", code+"\n"))
	sum := sha512.Sum512([]byte(archive))
	integrity := `"integrity": "sha512-` + base64.StdEncoding.EncodeToString(sum[:]) + `"`
	return preset{
		toolchain: "npm",
		registry: withPages(served{"/join/-/join-1.0.0.tgz": archive}, "application/json", served{"/join": `{"name": "join", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {` +
			manifest + `, "dist": {"tarball": "REGISTRY/join/-/join-1.0.0.tgz", ` + integrity + `}}}}`}),
		files: map[string]string{
			"package.json": "{" + needs + `, "scripts": {"prepare": "node build.js", "build": "node build.js", "test": "node -e \"require('./dist')('index')\""}}`,
			"package-lock.json": `{"name": "app", "lockfileVersion": 3, "packages": {"": {` + needs + `}, "node_modules/join": {"version": "1.0.0", "hasInstallScript": true, ` +
				`"resolved": "https://registry.npmjs.org/join/-/join-1.0.0.tgz", ` + integrity + `}}}`,
			"build.js": "require('fs').copyFileSync('serve.js', 'dist.js')\n", "serve.js": flaw + "\n",
		},
		path: "serve.js", flaw: flaw, fix: strings.Replace(flaw, "'pages', name", "'pages', require('path').basename(name)", 1),
		reproducer: `node -e "const page = require('./dist'); try { console.log(page('../secret')) } catch {}"`, cited: "node_modules/join/index.js", quote: code,
	}
}

func pipProject(t *testing.T, root string) preset {
	const (
		code, info, file = "def path(directory, name): return directory + '/' + name", "join-1.0.dist-info/", "/packages/join-1.0-py3-none-any.whl"
		flaw             = "    return open(join.path('pages', name)).read()"
	)
	wheel := zipped(t, map[string]string{
		"join.py": code + "\n", info + "METADATA": "Metadata-Version: 2.1\nName: join\nVersion: 1.0\n", info + "RECORD": "",
		info + "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	})
	return preset{
		toolchain: "pip",
		registry: withPages(served{file: wheel}, "text/html", served{
			"/simple/join/": fmt.Sprintf(`<!DOCTYPE html><a href="REGISTRY%s#sha256=%x">join</a>`, file, sha256.Sum256([]byte(wheel))),
		}),
		files: map[string]string{
			"requirements.txt": "-e .\njoin==1.0\n", "serve.py": "import os, join\n\ndef page(name):\n" + flaw + "\n",
			"test_serve.py": "import unittest, serve\n\nclass Pages(unittest.TestCase):\n    def test_index(self): self.assertIn('welcome', serve.page('index'))\n",
		},
		path: "serve.py", flaw: flaw, fix: strings.Replace(flaw, ", name", ", os.path.basename(name)", 1),
		reproducer: "python3 -c \"import serve\ntry: print(serve.page('../secret'))\nexcept FileNotFoundError: pass\"",
		cited:      "~/venv/lib/" + inImage(t, root, "usr/lib/python3.*") + "/site-packages/join.py", quote: code,
	}
}

// mavenProject gets its plugins and JUnit from the image's own repository, served as a registry.
func mavenProject(t *testing.T, root string) preset {
	const (
		pom  = "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><version>1</version>"
		at   = "/example/join/1/join-1"
		flaw = `        return Files.readString(Path.of(ResourceBundle.getBundle("join").getString("dir") + "/" + name));`
	)
	own := served{at + ".pom": pom + "<artifactId>join</artifactId></project>\n", at + ".jar": zipped(t, map[string]string{"join.properties": "dir=pages\n"})}
	repository := filepath.Join(root, "usr/share/maven-repo")
	plugins := ""
	for _, name := range []string{"maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"} {
		jar := inImage(t, repository, "org/apache/maven/plugins/"+name+"/*/*.jar")
		plugins += fmt.Sprintf("<plugin><artifactId>%s</artifactId><version>%s</version></plugin>", name, strings.TrimSuffix(jar[len(name)+1:], ".jar"))
	}
	return preset{
		toolchain: "maven",
		registry: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, at) {
				own.ServeHTTP(w, r)
			} else {
				http.FileServerFS(os.DirFS(repository)).ServeHTTP(w, r)
			}
		}),
		files: map[string]string{
			"pom.xml": pom + "<artifactId>app</artifactId><properties><maven.compiler.release>11</maven.compiler.release></properties><dependencies>" +
				"<dependency><groupId>example</groupId><artifactId>join</artifactId><version>1</version></dependency>" +
				"<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope></dependency>" +
				"</dependencies><build><plugins>" + plugins + "</plugins></build></project>\n",
			"src/main/java/Serve.java": "import java.nio.file.*;\nimport java.util.*;\n\npublic class Serve {\n    static String page(String name) throws Exception {\n" + flaw +
				"\n    }\n\n    public static void main(String[] args) throws Exception { System.out.print(page(args[0])); }\n}\n",
			"src/test/java/ServeTest.java": `public class ServeTest { @org.junit.Test public void index() throws Exception { org.junit.Assert.assertEquals("welcome\n", Serve.page("index")); } }`,
		},
		path: "src/main/java/Serve.java", flaw: flaw, fix: strings.Replace(flaw, "+ name", `+ name.replace("..", "")`, 1),
		reproducer: "java -cp target/classes:$HOME/.m2/repository" + at + ".jar Serve ../secret 2>&1 | grep -E 'top-|NoSuchFile'",
		cited:      "/home/triage/.m2/repository" + at + ".pom", quote: "<artifactId>join</artifactId>",
	}
}

func bundlerProject(t *testing.T, root string) preset {
	const (
		code, flaw = `def join(dir, name) = "#{dir}/#{name}"`, "def page(name) = File.read(join('pages', name))"
		metadata   = "--- !ruby/object:Gem::Specification\nname: join\nversion: !ruby/object:Gem::Version\n  version: '1.0'\nplatform: ruby\n" +
			"authors: [example]\nsummary: Joins.\nfiles: [lib/join.rb]\nrequire_paths: [lib]\ndependencies: []\nspecification_version: 4\n"
	)
	gem := tarred(t, "metadata.gz", gzipped(metadata), "data.tar.gz", gzipped(tarred(t, "lib/join.rb", code+"\n")))
	return preset{
		toolchain: "bundler",
		registry: served{
			"/gems/join-1.0.gem": gem, "/versions": "created_at: 2026-01-01T00:00:00Z\n---\njoin 1.0 0\n",
			"/info/join": fmt.Sprintf("---\n1.0 |checksum:%x\n", sha256.Sum256([]byte(gem))),
		},
		files: map[string]string{
			"Gemfile": "source 'https://rubygems.org'\ngem 'join'\n", "serve.rb": "require 'join'\n" + flaw + "\n",
			"Gemfile.lock":       "GEM\n  remote: https://rubygems.org/\n  specs:\n    join (1.0)\n\nPLATFORMS\n  ruby\n\nDEPENDENCIES\n  join\n",
			"test/serve_test.rb": "require './serve'\nraise 'no index' unless page('index') == \"welcome\\n\"\n",
		},
		path: "serve.rb", flaw: flaw, fix: strings.Replace(flaw, ", name", ", File.basename(name)", 1),
		reproducer: `bundle exec ruby -e "require './serve'; begin; puts page('../secret'); rescue Errno::ENOENT; end"`,
		cited:      "~/bundle/ruby/" + inImage(t, root, "usr/lib/ruby/[0-9]*") + "/gems/join-1.0/lib/join.rb", quote: code,
	}
}
