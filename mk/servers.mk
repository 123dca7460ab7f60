.PHONY: test-servers

SERVERS := $(CURDIR)/.cache/servers

# Real llama.cpp and Ollama, from PATH or else from conda-forge, with a tiny model that the test writes.
# They run in a network namespace that has only loopback.
# Each gets a prefix of its own, since their copies of ggml clash.
test-servers: export PATH := $(PATH):$(SERVERS)/llama.cpp/bin:$(SERVERS)/ollama/bin
test-servers: packages build
	@for pair in llama-server:llama.cpp ollama:ollama; do \
		command -v $${pair%:*} >/dev/null && continue; \
		command -v micromamba >/dev/null || { echo "Put $${pair%:*} on PATH, or install micromamba." >&2; exit 1; }; \
		micromamba create -q -y -p $(SERVERS)/$${pair#*:} --override-channels -c conda-forge "$${pair#*:}=*=cpu*" || exit; \
	done
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -exec '$(CURDIR)/scripts/as-root $(CURDIR)/scripts/offline' -tags servers -timeout 30m -v -run '^TestRealServers' ./e2e
