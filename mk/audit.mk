.PHONY: audit

# The lines and the modules that each zone's code imports; see docs/architecture.md.
audit:
	@go run ./scripts/zones
