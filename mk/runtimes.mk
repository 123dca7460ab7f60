.PHONY: runsc test-runtimes

runsc:
	@scripts/install-runsc $(CURDIR)/.cache/bin

# The conformance suites on every runtime. Another runtime adds what it needs as a further prerequisite.
test-runtimes: packages build runsc
	@$(if $(SUDO),sudo -v)
	PATH="$(CURDIR)/.cache/bin:$$PATH" $(GOTEST) -tags runtimes -p 1 -timeout 40m ./internal/host/sandbox/... ./e2e/...
