PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint speed figures

demo: .venv/.lrejax
	$(BIN)/lrejax demo

# Tests that share a compilation share a file, so files are what the workers divide.
test: .venv/.test
	$(BIN)/pytest -n auto --maxprocesses 8 --dist loadfile

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: .venv/.benchmarks
	$(BIN)/python benchmarks/speed.py

figures: .venv/.benchmarks .venv/.test
	$(BIN)/python benchmarks/figures.py

.venv/.lrejax: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.test .venv/.lint .venv/.benchmarks: .venv/.%: .venv/.lrejax
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
