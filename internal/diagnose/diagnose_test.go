package diagnose

import "testing"

func TestTheLineThatMatters(t *testing.T) {
	for _, c := range []struct {
		before, line, after string
		missing             bool
	}{
		{"# app\n", "a.go:3:8: no required module provides package example.com/x; to add it:", "\n\tgo get example.com/x\nFAIL\n", true},
		{"Traceback (most recent call last):\n", "ModuleNotFoundError: No module named 'yaml'", "\n", true},
		{"  throw err;\n", "Error: Cannot find module 'left-pad'", "\nRequire stack:\n", true},
		{"", "app.rb:1:in `require': cannot load such file -- rack (LoadError)", "", true},
		{"", "A.java:1: error: package org.acme does not exist", "\n1 error\n", true},
		{"", "a.c:1:10: fatal error: zlib.h: No such file or directory", "\ncompilation terminated.\n", true},
		{"", "/bin/sh: go: not found", "\n", true},
		{"", "/proc/self/fd/3: line 2: npm: not found", "\n", true},
		{"", "/bin/bash: line 1: mvn: command not found", "\n", true},
		{"npm warn could not read the config\nnpm error code E404\n", "npm error 404 Not Found - GET http://gate/x", "\nnpm error A complete log\n", false},
		{"# app\n", "./a.go:9:2: undefined: check", "\n", false},
		{"# app\n", "./main.go:9:2: declared and not used: x", "\nok", false},
		{"[INFO] BUILD FAILURE\n", "[ERROR] Failed to execute goal: Could not resolve dependencies", "\n[ERROR] Re-run Maven with -X", false},
		{"", "serve.sh: .: line 2: can't open './deps/lib.sh': No such file or directory", "\n", true},
		{"", "serve.sh: 2: .: cannot open ./deps/lib.sh: No such file", "\n", true},
		{"", "sh: can't open 'bin/serve': No such file or directory", "\n", true},
		{"", "Can't locate JSON.pm in @INC (you may need to install the JSON module)", "\n", true},
		{"", "PHP Fatal error: Uncaught Error: Failed opening required 'vendor/autoload.php' (include_path='.')", "\n", true},
		{"", "serve.sh: line 3: can't open pages/x: no such file", "\n", false},
		{"no cache, could not reuse it\n", "a.c:3:1: error: expected declaration", "\nmake: *** [all] Error 1\n", false},
		{"checking for zlib... not found\ncc -Werror -Wmissing-prototypes -c a.c\n", "make: *** [all] Error 1", "\nmake: Leaving directory\n", false},
		{"cc -o a a.o\n", "a.c:(.text+0x5): undefined reference to `check'", "\ncollect2: error: ld returned 1 exit status\n", false},
		{"GET /x\n", "page: not found", "\n", false},
		{"", "cat: can't open 'pages/x': No such file or directory", "\n", false},
		{"one\n", "the end", "\n\n", false},
		{"", "", "", false},
	} {
		output := c.before + c.line + c.after
		if got := Cause(output); got != c.line {
			t.Errorf("the cause in %q is %q", output, got)
		}
		if got := Missing(output); (got != "") != c.missing {
			t.Errorf("%q is missing in %q", got, output)
		}
	}
}
