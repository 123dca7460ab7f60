FUZZ ?= .
FUZZTIME ?= 30s

.PHONY: fuzz

# Go fuzzes one target at a time. A failing input is saved under its package's testdata/fuzz.
fuzz:
	@failed=; \
	for target in $$(grep -rE --include='*_test.go' --exclude-dir=.cache -o '^func Fuzz\w+' . | sed 's|/[^/]*:func |:|' | sort | grep -E '$(FUZZ)'); do \
		echo "$$target"; found=1; \
		go test -run '^$$' -fuzz "^$${target#*:}$$" -fuzztime $(FUZZTIME) "$${target%:*}" || failed="$$failed $$target"; \
	done; \
	[ -n "$$found" ] || { echo "no fuzz target matches $(FUZZ)" >&2; exit 1; }; \
	[ -z "$$failed" ] || { echo "failed:$$failed" >&2; exit 1; }
