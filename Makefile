export PATH := $(CURDIR)/.venv/bin:$(PATH)

SCENARIOS := $(notdir $(patsubst %/molecule.yml,%,$(wildcard molecule/*/molecule.yml)))
# The longest go first. slurm-22-05 compiles that series, and is over when released and adoption need the build.
FIRST := slurm-22-05 busy web monitoring lab-command changes identity years faults released adoption
OTHER_SCENARIOS := $(FIRST) $(filter-out first-install $(FIRST) slow-% vm-%,$(SCENARIOS))
SLOW_FIRST := slow-remedies slow-cut-off slow-power slow-teams
SLOW_SCENARIOS := $(SLOW_FIRST) $(filter-out $(SLOW_FIRST),$(filter slow-%,$(SCENARIOS)))
VM_SCENARIOS := vm-storage $(filter-out vm-storage,$(filter vm-%,$(SCENARIOS)))
SHELL_SCRIPTS = $(shell git grep -lE '^.!/bin/(ba)?sh' -- ':!*.py' ':!*.md' ':!*.j2' ':!*.yml')
FAILURES_FILE := $(CURDIR)/.venv/failures
# Booting hosts takes root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=FAILURES env "PATH=$(PATH)" PYTHONDONTWRITEBYTECODE=1)

# Each scenario has its own sandbox and spends much of its time waiting, so four run at once.
define side-by-side
@: >$(FAILURES_FILE)
+FAILURES=$(FAILURES_FILE) $(MAKE) --jobs=4 --keep-going --output-sync=target $(addprefix scenario-,$1) \
	|| { cat $(FAILURES_FILE); exit 1; }
endef

.PHONY: bench demo demo-web check lint-python lint-roles test test-all test-slow test-vm other-scenarios setup-check setup-sandbox setup-vm

demo: setup-sandbox
	@scripts/demo

demo-web: setup-sandbox
	@scripts/demo-web

check: setup-check
	$(MAKE) --jobs=2 --output-sync=target lint-python lint-roles
	pytest -q --numprocesses=auto --cov --cov-report=

lint-python:
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache
	shellcheck $(SHELL_SCRIPTS)
	mkdocs build --strict --site-dir .venv/site

lint-roles:
	PYTHONWARNINGS=ignore ansible-lint -q roles molecule/shared

test: check scenario-first-install

test-all: test other-scenarios

other-scenarios: setup-sandbox
	$(call side-by-side,$(OTHER_SCENARIOS))

# These need further compiles, or run for long.
test-slow: setup-sandbox
	$(call side-by-side,$(SLOW_SCENARIOS))

# Emulated machines are too slow for CI, and for a compile: the first scenario leaves them its build.
test-vm: setup-vm scenario-first-install $(addprefix scenario-,$(VM_SCENARIOS))

# ROWS="look add-node" measures only those.
bench: setup-sandbox
	$(AS_ROOT) python -m benchmarks $(ROWS)

# Set up in the recipe: with a prerequisite of its own, make would start that scenario last.
scenario-%:
	@scripts/setup $(if $(filter web,$*),browser,sandbox)
	$(AS_ROOT) molecule test --no-command-borders --no-report --scenario-name $*

setup-check setup-sandbox setup-vm: setup-%:
	@scripts/setup $*
