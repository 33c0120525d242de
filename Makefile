# Needs only make and some python3: uv is fetched into .tools/, and finds (or fetches) Python 3.12 or later.
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.ready
PEER := .tools/peer/.ready
SUITE := $(BIN)/lisa-noise validate --suite standard --quick --out reports/suite
BASELINE := reports/baselines/standard.json

.PHONY: setup demo test lint docs lock regression baselines benchmark

setup: $(READY)

demo: $(READY)
	$(BIN)/lisa-noise validate

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Builds reports/site/index.html, and fails on a broken link.
docs: $(READY)
	$(BIN)/mkdocs build

regression: $(READY)
	$(SUITE) --baseline $(BASELINE)

# make baselines REASON="why the fit was meant to change" [ACCEPT=--known-failures]
baselines: $(READY)
	@test -n "$$REASON" || { echo 'Say why: make baselines REASON="..."'; exit 2; }
	$(SUITE); case $$? in 0|1|3) ;; *) exit 1;; esac
	$(BIN)/lisa-noise baseline reports/suite --out $(BASELINE) --reason "$$REASON" $(ACCEPT)

# make benchmark [OPTIONS="--only suite"]
benchmark: $(READY) $(PEER)
	$(BIN)/python -m benchmarks $(OPTIONS)

lock: $(UV)
	$(UV) pip compile pyproject.toml --group dev --universal --python-version 3.12 --no-header --no-annotate \
		--quiet -o requirements.lock

$(UV):
	python3 -m pip install --quiet --target .tools uv

$(READY): requirements.lock pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing .venv
	$(UV) pip sync --quiet --python $(BIN)/python --compile-bytecode requirements.lock
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

$(PEER): | $(READY)
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python --compile-bytecode logpsplinepsd==0.2.0
	touch $@
