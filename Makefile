PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: demo test lint docs constraints

demo: .venv/.base
	$(BIN)/nextview demo $(ARGS)

# Many tests wait on a daemon or a device, so three share two cores. A library's own threads would only spin.
# They start hundreds of processes, each of which would compile every module again if bytecode were not kept.
test: lint
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 PYTHONDONTWRITEBYTECODE= \
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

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
.venv/.dev: pyproject.toml constraints.txt tests/system-packages.sh | $(BIN)/python
	sh tests/system-packages.sh & $(INSTALL) --editable '.[dev,serial,cluster]'; status=$$?; wait; exit $$status
	-$(INSTALL) --editable '.[depth,step,gige,realsense,kinect]' || \
	for extra in depth step gige realsense kinect; do $(INSTALL) --editable ".[$$extra]"; done
	touch .venv/.base $@
