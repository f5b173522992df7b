PYTHON ?= python3
PORT ?= 8000

.PHONY: demo test

demo: .venv/installed
	LOADLIGHT_HOME=.demo .venv/bin/loadlight serve --demo --port $(PORT)

test: .venv/installed
	.venv/bin/pytest -n 3 --dist loadfile --no-loadscope-reorder

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Loadlight needs Python 3.11 or newer. Name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --no-compile -r requirements.txt
	.venv/bin/python -m pip install --quiet --no-deps --editable .
	.venv/bin/python -m compileall -qq -j 0 -x /tests/ .venv/lib etlapp etlcore monitor routines
	touch $@
