.PHONY: test-replay

# Built once. Remove the file to get a newer Debian.
.cache/debian.tar:
	scripts/debian-image $@ python3 postgresql

test-runtimes: .cache/debian.tar

# Replays with a real Go toolchain and a real PostgreSQL.
test-replay: packages build .cache/debian.tar
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -tags replay -timeout 30m -v -run '^TestReplayWith' ./e2e
