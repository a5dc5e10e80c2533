PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIN := $(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate

.PHONY: run test lint bench lock

run: $(VENV)/.run
	$(BIN)/fmrec up

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# myFM needs Python 3.12: make bench PYTHON=python3.12 VENV=.venv-bench
bench: $(VENV)/.dev
	$(BIN)/pip install -q --upgrade pip
	$(BIN)/pip install -q -c requirements.txt --group bench
	$(BIN)/python -m benchmarks $(SUITES)

lock: $(VENV)/.dev
	$(PIN) pyproject.toml -o requirements.txt
	$(PIN) pyproject.toml --extra cluster -c requirements.txt -o requirements-cluster.txt
	$(PIN) --group dev -c requirements-cluster.txt -o requirements-dev.txt

$(VENV)/.run: pyproject.toml requirements.txt
	@$(PYTHON) -B -c "from fmrec import platforms; raise SystemExit(platforms.system_problem())"
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q --disable-pip-version-check -r requirements.txt -e .
	touch $@

$(VENV)/.dev: $(VENV)/.run requirements-cluster.txt requirements-dev.txt
	$(BIN)/pip install -q --disable-pip-version-check -r requirements-cluster.txt -r requirements-dev.txt
	touch $@
