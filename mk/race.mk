.PHONY: test-race

# The scenarios, with a binary that has the race detector. RACE_TESTS narrows them, as -run does.
test-race: packages build
	@scripts/need gcc libc6-dev
	@$(if $(SUDO),sudo -v)
	TRIAGEBOX_RACE_TESTS='$(RACE_TESTS)' $(GOTEST) -tags racejobs -timeout 70m -v -run '^TestRaceDetector' ./e2e
