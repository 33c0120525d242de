# Needs only make and some python3: uv is fetched into .tools/, and finds (or fetches) Python 3.12 or later.
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint lock

setup: $(READY)

demo: $(READY)
	$(BIN)/lisa-noise validate

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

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
