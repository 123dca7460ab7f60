.PHONY: test-servers

SERVERS := $(CURDIR)/.cache/servers

# Real llama.cpp and Ollama, from PATH or else from conda-forge, with a tiny model that the test writes.
# They run in a network namespace that has only loopback.
test-servers: export PATH := $(PATH):$(SERVERS)/bin
test-servers: packages build
	@command -v llama-server >/dev/null && command -v ollama >/dev/null || { \
		command -v micromamba >/dev/null || { echo "Put llama-server and ollama on PATH, or install micromamba." >&2; exit 1; }; \
		micromamba create -q -y -p $(SERVERS) --override-channels -c conda-forge 'llama.cpp=*=cpu*' 'ollama=*=cpu*'; }
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -exec '$(CURDIR)/scripts/as-root $(CURDIR)/scripts/offline' -tags servers -timeout 30m -v -run '^TestRealServers' ./e2e
