ENV := .conda
BIN := $(ENV)/bin
READY := $(ENV)/.ready
PEERS := $(ENV)/peers
PYTHON ?= python3

ifeq ($(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu),gpu)
DETECTRON2 ?= 'detectron2=0.6=cuda*'
else
DETECTRON2 ?= 'detectron2=0.6=cpu*' 'pytorch=2.10' 'python=3.12'
endif
MICROMAMBA ?= $(or $(shell command -v micromamba),.bootstrap/env/bin/micromamba)

.PHONY: setup demo test lint bench

setup: $(READY)

demo: $(READY)
	$(BIN)/python tools/demo.py

test: $(READY)
	$(BIN)/python -m pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(PEERS)
	PYTHONPATH=$(PEERS) $(BIN)/python benchmarks/inference.py $(ARGS)
	PYTHONPATH=$(PEERS) $(BIN)/python benchmarks/commands.py

# Ultralytics is AGPL and only a peer, so it stays outside the environment's own packages.
$(PEERS): $(READY)
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target '$@' -r benchmarks/peers.txt
	touch '$@'

$(READY): environment.yml setup.py | $(MICROMAMBA)
	rm -rf '$(ENV)'
	'$(MICROMAMBA)' create --yes --quiet --prefix "$(CURDIR)/$(ENV)" --file environment.yml $(DETECTRON2)
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable .
	touch '$@'

.bootstrap/env/bin/micromamba:
	$(PYTHON) -m pip install --quiet --upgrade --target .bootstrap/python py-rattler==0.30.0
	PYTHONPATH=.bootstrap/python $(PYTHON) tools/get_micromamba.py .bootstrap/env
