# Needs only Python 3.11 or later. Everything is installed into .venv, at the versions in requirements.lock.
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
UV := $(BIN)/uv --system-certs
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --compile-bytecode

.PHONY: demo serve test lint install install-clients install-bench lock

demo serve: install
	$(BIN)/cacheledger $@ $(ARGS)

test: .venv/test.done
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

lint: .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

install: .venv/product.done
install-clients: .venv/clients.done
install-bench: .venv/bench.done

lock: $(BIN)/uv
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		pyproject.toml --group test --group clients --group bench --group lint --output-file requirements.lock

$(BIN)/uv:
	$(if $(PYTHON),,$(error Python 3.11 or later is needed; name it with PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/product.done: $(BIN)/uv pyproject.toml requirements.lock
	@echo "Installing dependencies into .venv"
	$(INSTALL) --constraints requirements.lock --editable '.[aws,azure]' --editable client
	@touch $@

.venv/%.done: .venv/product.done
	$(INSTALL) --constraints requirements.lock --group $*
	@touch $@
