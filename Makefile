PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint docs constraints

demo: .venv/.base
	$(BIN)/nextview demo $(ARGS)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrite the generated parts of the reference pages.
docs: .venv/.dev
	$(BIN)/python docs/generate.py

# Pin what is installed now, after an upgrade that passed the tests.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# A device's SDK may have no build for this machine. Its tests are then skipped by name, which fails in CI.
.venv/.dev: .venv/.base tests/system-packages.sh
	-sh tests/system-packages.sh
	$(INSTALL) --editable '.[dev,serial,cluster]'
	-for extra in depth step gige realsense kinect; do $(INSTALL) --editable ".[$$extra]"; done
	touch $@
