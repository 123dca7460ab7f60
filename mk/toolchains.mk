.PHONY: test-toolchains

# Built once. Its Maven plugins also fill the tests' registry.
.cache/toolchains.tar:
	scripts/debian-image $@ npm python3-venv ruby-bundler ruby-minitest rake default-jdk-headless maven \
		libmaven-compiler-plugin-java libmaven-resources-plugin-java libsurefire-java junit4

# Each preset's real client, from a registry on loopback to a confirmed flaw. The default tests have Go's.
test-toolchains: packages build .cache/toolchains.tar
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -tags toolchains -timeout 30m -v -run '^TestPreset' ./e2e
