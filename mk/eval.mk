# Measures triagebox on real advisories; see docs/evaluation.md.
#   CLONES=DIR    read existing clones instead of downloading
#   CASES=FILE    another list of cases;  LIMIT=N  only the first N;  PART=tuning  only that part
#   POLICY=FILE   also measure the verdicts of that policy's model, which spends tokens
EVAL = bin/eval $(if $(CLONES),-clones '$(CLONES)') $(if $(CASES),-cases '$(CASES)') $(if $(PART),-part '$(PART)') $(if $(LIMIT),-limit $(LIMIT))

.PHONY: eval

eval: $(if $(POLICY),packages build)
	go build -o bin/eval ./eval
	$(if $(POLICY),-)$(EVAL); ranking=$$?; $(if $(CASES)$(LIMIT),true,$(EVAL) -duplicates) && exit $$ranking
	$(if $(POLICY),$(SUDO) $(EVAL) -policy '$(POLICY)')
