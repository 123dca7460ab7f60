.PHONY: test-replay test-proof

# Built once. Remove the file to get a newer Debian.
.cache/debian.tar:
	scripts/debian-image $@ python3 postgresql

.cache/languages.tar:
	scripts/debian-image $@ python3 nodejs gcc libc6-dev

test-runtimes: .cache/debian.tar

# Replays with a real Go toolchain and a real PostgreSQL.
test-replay: packages build .cache/debian.tar
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -tags replay -timeout 30m -v -run '^TestReplayWith' ./e2e

# Honest and forged submissions in Go, Python, JavaScript and C. The default tests have those in shell.
test-proof: packages build .cache/languages.tar
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -tags replay -timeout 60m -v -run '^TestProof' ./e2e
