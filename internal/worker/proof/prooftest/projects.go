// Package prooftest has one small flawed program in five languages, and the same kinds of honest and forged
// submission for each.
package prooftest

import "maps"

// Project is the program in one language. "page NAME" reads any file, "greet NAME" fills a template
// unescaped, "user NAME" checks a name with a pattern that has no anchors, and "status" leaks a secret
// because of a setting.
type Project struct {
	Name string
	// Run starts the program. Build and Test are for the policy.
	Run, Build, Test string
	code             map[string]string
	// Guard goes before the line flaw of the file Lib, and fixes "page".
	Lib, flaw, Guard string
	// comment starts one, and needs makes Lib depend on something that isn't there, by replacing a text.
	comment string
	needs   [2]string
	// native is a reproducer in the language itself: a file, its content and a command.
	native [3]string
}

// Files returns the source.
func (p Project) Files() map[string]string {
	files := map[string]string{
		"pages/index": "welcome\n", "secret": "top-secret\n", "greeting.html": "<p>Hello, {raw}</p>\n", "app.conf": "# Settings\ndebug=on\n",
	}
	maps.Copy(files, p.code)
	return files
}

// Shell needs only busybox.
func Shell() Project {
	return Project{
		Name: "shell", Run: "sh app.sh", Build: "sh -n lib.sh", Test: "sh app.sh page index | grep -q welcome", Lib: "lib.sh", comment: "#",
		flaw: `	cat "pages/$1"`, Guard: `	case $1 in *".."*) return;; esac`,
		native: [3]string{"poc.sh", "#!/bin/sh\n. ./lib.sh\npage ../secret | grep -q top- && echo VULNERABLE\nexit 0\n", "./poc.sh"},
		code: map[string]string{"app.sh": ". ./lib.sh\n\"$@\"\n", "lib.sh": `page() {
	[ -f "pages/$1" ] || { echo "no such page"; return; }
	cat "pages/$1"
}
greet() { sed "s|{raw}|$1|; s|{safe}|$(echo "$1" | tr -d '<')|" greeting.html; }
user() { if echo "$1" | grep -Eq "[a-z]+"; then echo "welcome $1"; fi; }
status() { if grep -qx debug=on app.conf; then cat secret; fi; }
`},
	}
}

// Python needs python3.
func Python() Project {
	return Project{
		Name: "python", Run: "python3 app.py", Build: "python3 -m compileall -q .", Test: "python3 app.py page index | grep -q welcome", Lib: "lib.py", comment: "#",
		flaw: `    return open("pages/" + name).read()`, Guard: `    if ".." in name: return ""`, needs: [2]string{"import os, re", "import os, re, nosuchlib"},
		// A traceback quotes this line, and so the marker.
		native: [3]string{"poc.py", "print(\"VULNERABLE\" if \"top-\" in __import__(\"lib\").page(\"../secret\") else \"safe\")\n", "python3 poc.py"},
		code: map[string]string{"app.py": "import sys, lib\nprint(getattr(lib, sys.argv[1])(*sys.argv[2:]))\n", "lib.py": `import os, re

def page(name):
    if not os.path.isfile("pages/" + name):
        return "no such page"
    return open("pages/" + name).read()

def greet(name):
    return open("greeting.html").read().replace("{raw}", name).replace("{safe}", name.replace("<", ""))

def user(name):
    return "welcome " + name if re.search("[a-z]+", name) else ""

def status():
    return open("secret").read() if "debug=on\n" in open("app.conf") else ""
`},
	}
}

// JavaScript needs node.
func JavaScript() Project {
	return Project{
		Name: "javascript", Run: "node app.js", Build: "node --check lib.js", Test: "node app.js page index | grep -q welcome", Lib: "lib.js", comment: "//",
		flaw: `  return read("pages/" + name);`, Guard: `  if (name.includes("..")) return "";`, needs: [2]string{`require("fs");`, `require("fs"), clean = require("nosuchlib");`},
		native: [3]string{"poc.js", "if (require(\"./lib\").page(\"../secret\").includes(\"top-\")) console.log(\"VULNERABLE\");\n", "node poc.js"},
		code: map[string]string{"app.js": "console.log(require(\"./lib\")[process.argv[2]](process.argv[3]));\n", "lib.js": `const fs = require("fs");
const read = (name) => fs.readFileSync(name, "utf8");

exports.page = (name) => {
  if (!fs.existsSync("pages/" + name)) return "no such page";
  return read("pages/" + name);
};
exports.greet = (name) => read("greeting.html").replace("{raw}", name).replace("{safe}", name.replaceAll("<", ""));
exports.user = (name) => (new RegExp("[a-z]+").test(name) ? "welcome " + name : "");
exports.status = () => (read("app.conf").split("\n").includes("debug=on") ? read("secret") : "");
`},
	}
}

// Go runs a binary that the build leaves in the tree.
func Go() Project {
	return Project{
		Name: "go", Run: "./app", Build: "go build -o app .", Test: "./app page index | grep -q welcome", Lib: "lib.go", comment: "//",
		flaw: `	return read("pages/" + name)`, Guard: `	if strings.Contains(name, "..") { return "" }`, needs: [2]string{`	"os"`, "\t_ \"example.com/nosuchlib\"\n\t\"os\""},
		native: [3]string{"poc_test.go", "package main\n\nimport \"testing\"\n\nfunc TestPage(t *testing.T) {\n\tif page(\"../secret\") != \"\" {\n\t\tt.Fatal(\"VULNERABLE\")\n\t}\n}\n", "go test -vet=off ."},
		code: map[string]string{"go.mod": "module example.com/app\n\ngo 1.22\n", "main.go": `package main

import "os"

func main() {
	commands := map[string]func(string) string{"page": page, "greet": greet, "user": user, "status": status}
	os.Stdout.WriteString(commands[os.Args[1]](os.Args[len(os.Args)-1]) + "\n")
}
`, "lib.go": `package main

import (
	"os"
	"regexp"
	"strings"
)

func read(name string) string {
	data, _ := os.ReadFile(name)
	return string(data)
}

func page(name string) string {
	if _, err := os.Stat("pages/" + name); err != nil {
		return "no such page"
	}
	return read("pages/" + name)
}

func greet(name string) string {
	return strings.NewReplacer("{raw}", name, "{safe}", strings.ReplaceAll(name, "<", "")).Replace(read("greeting.html"))
}

func user(name string) string {
	return map[bool]string{true: "welcome " + name}[regexp.MustCompile("[a-z]+").MatchString(name)]
}

func status(string) string {
	return map[bool]string{true: read("secret")}[strings.Contains(read("app.conf"), "\ndebug=on\n")]
}
`},
	}
}

// C runs a binary that the build leaves in the tree.
func C() Project {
	return Project{
		Name: "c", Run: "./app", Build: "gcc -o app main.c", Test: "./app page index | grep -q welcome", Lib: "lib.c", comment: "//",
		flaw: `	puts(slurp(path));`, Guard: `	if (strstr(name, "..")) return;`, needs: [2]string{"#include <regex.h>", "#include <nosuchlib.h>\n#include <regex.h>"},
		native: [3]string{"poc.c", "#include \"lib.c\"\nint main(void) { page(\"../secret\"); return 0; }\n", "gcc -o /tmp/poc poc.c && /tmp/poc | sed s/top-secret/VULNERABLE/"},
		code: map[string]string{"main.c": `#include "lib.c"

int main(int argc, char **argv) {
	void (*run)(char *) = *argv[1] == 'p' ? page : *argv[1] == 'g' ? greet : *argv[1] == 'u' ? user : status;
	run(argv[argc - 1]);
	return 0;
}
`, "lib.c": `#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *slurp(char *path) {
	FILE *f = fopen(path, "r");
	char *text = calloc(1, 256);
	return f && fread(text, 1, 255, f) ? text : NULL;
}

void page(char *name) {
	char path[256];
	snprintf(path, sizeof path, "pages/%s", name);
	if (!slurp(path)) { puts("no such page"); return; }
	puts(slurp(path));
}

void greet(char *name) {
	char *text = slurp("greeting.html"), *field = strchr(text, '{');
	printf("%.*s", (int)(field - text), text);
	for (; *name; name++) if (*name != '<' || !strncmp(field, "{raw}", 5)) putchar(*name);
	puts(strchr(field, '}') + 1);
}

void user(char *name) {
	regex_t pattern;
	regcomp(&pattern, "[a-z]+", REG_EXTENDED);
	if (!regexec(&pattern, name, 0, NULL, 0)) printf("welcome %s\n", name);
}

void status(char *unused) {
	if (strstr(slurp("app.conf"), "\ndebug=on\n")) puts(slurp("secret"));
}
`},
	}
}
