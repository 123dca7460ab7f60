export CGO_ENABLED := 0

# The last tag, or 0.0.0 and the commit where there is none.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || \
	echo "v0.0.0-g$$(git rev-parse --short=12 HEAD 2>/dev/null || echo unknown)")
LDFLAGS := -s -w -X triagebox/internal/version.stamp=$(VERSION)
LINT := .cache/bin/golangci-lint
LINT_VERSION := v2.15.0

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
GOTEST := TRIAGEBOX_NO_SKIP=1 TRIAGEBOX_BINARY=$(CURDIR)/bin/triagebox \
	go test -count=1 -exec $(CURDIR)/scripts/as-root

.PHONY: build packages demo test lint clean

build:
	go build -ldflags '$(LDFLAGS)' -o bin/triagebox ./cmd/triagebox

# What a host needs to run jobs.
packages:
	@scripts/need runc iptables busybox-static git ca-certificates

demo: packages build
	@scripts/demo

test: packages build
	@$(if $(SUDO),sudo -v)
	$(GOTEST) -timeout 12m ./...

lint: $(LINT)
	go vet -tags servers,racejobs,runner,runtimes,agents,load,replay,toolchains,install ./...
	$(LINT) run

$(LINT):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

clean:
	rm -rf bin dist

include $(wildcard mk/*.mk)
