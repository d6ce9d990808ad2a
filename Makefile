PYTHON ?= $(firstword $(shell for p in python3 python3.15 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done))
BIN := .venv/bin
# A unit's own. The peers also hold pandas back to a release that crashes on 3.15.
BENCH_PYTHON ?= python3.11

.PHONY: demo demo-fleet test lint bench bundle test-arm

demo: .venv/with-demo
	$(BIN)/edgecast demo

demo-fleet: .venv/with-demo .venv/with-centre
	$(BIN)/edgecast demo --fleet

# The tests start hundreds of processes, each of which would compile the source under PYTHONDONTWRITEBYTECODE.
test: lint
	-@sh tools/get_mosquitto.sh
	$(BIN)/python -m compileall -q edgecast
	$(BIN)/pytest -n 4 --dist worksteal

lint: .venv/with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ROWS="latency memory" picks rows. The unit's commands are timed in an install without extras.
bench: .venv/bench/ready .venv/unit/bin/python
	-@sh tools/get_mosquitto.sh
	$(BIN)/pip --python .venv/unit install --quiet .
	.venv/bench/bin/python -m benchmarks.speed $(ROWS)

# Apart from .venv, because the peers hold pandas back.
.venv/bench/ready: pyproject.toml | .venv/bench/bin/python
	$(BIN)/pip --python .venv/bench install --quiet --editable '.[bench]'
	@touch $@

.venv/bench/bin/python .venv/unit/bin/python: | $(BIN)/pip
	$(BENCH_PYTHON) -m venv --without-pip $(@:/bin/python=)

bundle:
	$(PYTHON) deploy/build.py

test-arm: .venv/with-dev
	$(BIN)/python -m tests.deploy.arm

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "edgecast needs Python 3.11 or newer: make PYTHON=/path/to/python" >&2; exit 1; }
	sh tools/make_venv.sh $(PYTHON)
