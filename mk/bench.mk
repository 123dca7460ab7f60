# Measures each piece of work beside its baseline; see docs/performance.md.
#   ROWS=A,B      only these of: replay proof layer triage job stream request tree memory scale inbox
#   ROUNDS=N      rounds of each row, in place of its own number
#   BINARY=FILE   measure that build, not this checkout's
.PHONY: bench

# The baseline of the row proof, from this repository's history.
RELEASED ?= .cache/bin/triagebox-3f6ab37
.cache/bin/triagebox-3f6ab37:
	mkdir -p $@.source && git archive 3f6ab37 | tar -x -C $@.source
	go build -C $@.source -buildvcs=false -o $(abspath $@) ./cmd/triagebox && rm -r $@.source

bench: packages $(if $(BINARY),,build) $(if $(findstring proof,$(or $(ROWS),proof)),$(RELEASED))
	@scripts/need podman ripgrep
	@# Debian starts a web server on port 80 when it installs nginx. Only one that is installed here is stopped.
	@PATH="$$PATH:/usr/sbin" command -v nginx >/dev/null || \
		{ scripts/need nginx && $(SUDO) invoke-rc.d nginx stop && $(SUDO) update-rc.d nginx disable; }
	go test -c -o bin/bench ./bench
	@cd bench && TRIAGEBOX_NO_SKIP=1 TRIAGEBOX_BINARY='$(abspath $(or $(BINARY),bin/triagebox))' ../scripts/as-root \
		../bin/bench -test.run '^$$' -test.bench Targets -test.benchtime 1x -released '$(abspath $(RELEASED))' -rows '$(ROWS)' -rounds $(or $(ROUNDS),0)

# Each parser and renderer at 1× and 10× on repetitive input. It fails if one is worse than linear.
.PHONY: bench-linear

bench-linear:
	go test -run '^$$' -bench Growth -benchtime 1x ./bench/linear
