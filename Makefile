PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: train setup test test-gpu test-faults test-install test-recipes test-slurm lint bench tensorboard

train: $(READY)
	@$(BIN)/python -m src.train $(ARGS)

setup: $(READY)

$(READY): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	touch $@

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

test-gpu test-install test-slurm: test-%: $(READY)
	$(BIN)/pytest -m $* $(ARGS)

test-faults test-recipes: test-%: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m $* $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/run.py $(ARGS)

tensorboard: $(READY)
	$(BIN)/tensorboard --logdir outputs $(ARGS)
