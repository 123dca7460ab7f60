.PHONY: test-runner

CI_LOCAL := .cache/ci-local/node_modules/.bin/gitlab-ci-local
CI_LOCAL_VERSION := 4.75.1

# Whole jobs through GitLab Runner's own code, and the CI templates through gitlab-ci-local.
test-runner: packages build $(CI_LOCAL)
	cd e2e/realrunner && go build -o $(CURDIR)/bin/realrunner .
	@$(if $(SUDO),sudo -v)
	TRIAGEBOX_REAL_RUNNER=$(CURDIR)/bin/realrunner TRIAGEBOX_CI_LOCAL=$(abspath $(CI_LOCAL)) PATH="$(CURDIR)/.cache/node/bin:$$PATH" \
		$(GOTEST) -tags runner -timeout 20m -v -run '^Test(RealRunner|Templates)' ./e2e

# It needs Node.js 22 or later. Where that is missing, conda-forge's goes into .cache/node.
$(CI_LOCAL):
	@node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null || \
		micromamba create -q -y -p $(CURDIR)/.cache/node -c conda-forge nodejs=24 || \
		{ echo "Install Node.js 22 or later, or micromamba to get it." >&2; exit 1; }
	PATH="$(CURDIR)/.cache/node/bin:$$PATH" npm install --prefix .cache/ci-local --ignore-scripts --no-audit --no-fund gitlab-ci-local@$(CI_LOCAL_VERSION)
