# Needs only make and some python3: uv is fetched into .tools/, and finds (or fetches) Python 3.12 or later.
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.ready
PEER := .tools/peer/.ready
ORBITS := esa-trailing keplerian

.PHONY: setup demo test lint lock regression baselines benchmark

setup: $(READY)

demo: $(READY)
	$(BIN)/lisa-noise validate

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

regression: $(READY)
	for o in $(ORBITS); do \
		$(BIN)/lisa-noise validate --quick --baseline reports/baselines/$$o.json --out reports/$$o || exit; done

# make baselines REASON="why the fit was meant to change"
baselines: $(READY)
	for o in $(ORBITS); do \
		$(BIN)/lisa-noise validate --quick --orbits $$o --out reports/$$o && \
		$(BIN)/lisa-noise baseline reports/$$o --out reports/baselines/$$o.json --reason "$$REASON" || exit; done

benchmark: $(READY) $(PEER)
	$(BIN)/python -m benchmarks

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
