PYTHON ?= python3
VLLM ?= 0.28.0
BIN := .venv/bin
# A file's tests share their servers and models, so each file goes to one worker, the largest first.
# Bytecode is kept, or each process that a test starts would compile the project again.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

.PHONY: setup run selftest test test-slow test-all setup-vllm test-vllm setup-tap test-tap lint docs

setup: .venv/ready

run: .venv/ready
	$(BIN)/dflash2-lens --browser $(ARGS)

selftest: .venv/ready
	$(BIN)/dflash2-lens selftest $(ARGS)

test: .venv/ready-for-tests
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/ready-for-tests
	$(PYTEST) -m slow $(ARGS)

test-all: .venv/ready-for-tests
	$(PYTEST) $(ARGS)

setup-vllm:
	PYTHON=$(PYTHON) tests/vllm/setup.sh $(VLLM) .venv-vllm-$(VLLM) -e . pytest hypothesis

test-vllm: setup-vllm
	OMP_NUM_THREADS=1 .venv-vllm-$(VLLM)/bin/pytest tests/vllm $(ARGS)

setup-tap:
	PYTHON=$(PYTHON) tests/vllm/setup.sh $(VLLM) .venv-tap-$(VLLM)

test-tap: .venv/ready-for-tests setup-tap
	OMP_NUM_THREADS=1 TAP_VENV=.venv-tap-$(VLLM) $(BIN)/pytest tests/vllm/test_server.py $(ARGS)

lint: .venv/ready-for-tests node_modules/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	mkdir -p build && $(BIN)/python -m tests.viewer.samples > build/samples.js
	npx prettier --check assets/viewer tests/viewer eslint.config.js
	npx eslint assets/viewer tests/viewer eslint.config.js
	npx tsc
	node --test tests/viewer/*.test.js

docs: .venv/ready-for-tests
	$(BIN)/python docs/maintainers/make_terms.py > docs/terms.md
	$(BIN)/dflash2-lens schema > docs/trace.schema.json
	$(BIN)/python docs/maintainers/make_stub.py > tracing/api/__init__.pyi

node_modules/ready: package-lock.json
	npm ci --silent
	touch $@

.venv/ready: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

.venv/ready-for-tests: .venv/ready requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	$(BIN)/pip install -q --no-deps dflash==0.1.0
	touch $@
