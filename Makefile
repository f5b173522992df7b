PYTHON ?= python3
PORT ?= 8000

# One process more than cores, as tests also wait for servers.
PYTEST = .venv/bin/pytest -n 3 --dist loadfile --no-loadscope-reorder
INSTALL = .venv/bin/python -m pip install --quiet --no-compile
COMPILE = .venv/bin/python -m compileall -qq -j 0 -x /tests/ .venv/lib etlapp etlcore monitor routines

.PHONY: demo test test-slow

demo: .venv/runnable
	LOADLIGHT_HOME=.demo .venv/bin/loadlight serve --demo --port $(PORT)

test: .venv/installed
	$(PYTEST) -m "not slow and not install"

test-slow: .venv/installed
	$(PYTEST) -m "slow and not install"

# Loadlight and what it needs to run.
.venv/runnable: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Loadlight needs Python 3.11 or newer. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) -r requirements.txt
	$(INSTALL) --no-deps --editable .
	$(COMPILE)
	touch $@

# The same, with the development tools.
.venv/installed: .venv/runnable requirements-dev.txt
	$(INSTALL) -r requirements.txt -r requirements-dev.txt
	$(COMPILE)
	touch $@
