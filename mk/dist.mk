# Installing and packaging; see docs/setup.md.
PREFIX ?= /usr/local
ARCHES ?= amd64 arm64
DIST ?= dist
DIST_FLAGS ?= -trimpath
NFPM := .cache/bin/nfpm
NFPM_VERSION := v2.48.0

.PHONY: install dist test-install test-dist

# Run it without sudo: it builds as you, and calls sudo only if it can't write to PREFIX.
install: build
	@PREFIX='$(PREFIX)' DESTDIR='$(DESTDIR)' scripts/dist install

dist: build $(NFPM)
	@VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' FLAGS='$(DIST_FLAGS)' NFPM='$(abspath $(NFPM))' scripts/dist release '$(DIST)' $(ARCHES)

$(NFPM):
	GOBIN=$(CURDIR)/.cache/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

# Installs the packages, the archive and a git clone, each over throwaway overlays, so this machine is unchanged.
test-install: packages
	@scripts/need systemd rpm
	@$(MAKE) --no-print-directory dist DIST=.cache/dist ARCHES=$$(go env GOARCH) DIST_FLAGS= VERSION='$(VERSION)'
	@$(if $(SUDO),sudo -v)
	TRIAGEBOX_DIST=$(CURDIR)/.cache/dist TRIAGEBOX_VERSION='$(VERSION)' \
		TRIAGEBOX_GOCACHE="$$(go env GOCACHE)" GOMODCACHE="$$(go env GOMODCACHE)" \
		$(GOTEST) -tags install -run '^TestInstall' -timeout 20m ./e2e

# Builds the last commit twice, as two machines would, and compares every byte.
test-dist: $(NFPM)
	@NFPM='$(abspath $(NFPM))' scripts/build-twice
