ENV := .conda
BIN := $(ENV)/bin
READY := $(ENV)/.ready
PEERS := $(ENV)/peers
PLAIN := $(ENV)/plain
PYTHON ?= python3

# Detectron2's build: cuda on a machine with an NVIDIA GPU, else cpu.
BUILD ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda || echo cpu)
# No newer Python has a build of Detectron2 with PyTorch 2.10, which our kernels need.
DETECTRON2 ?= 'detectron2=0.6=$(1)*' 'pytorch=2.10' 'python=3.12'
MICROMAMBA ?= $(or $(shell command -v micromamba),.bootstrap/env/bin/micromamba)
CREATE = '$(MICROMAMBA)' create --yes --quiet --prefix "$(CURDIR)/$(ENV)" --file environment.yml $(call DETECTRON2,$(1))
PIP := $(BIN)/python -m pip install --quiet

.PHONY: setup demo test test-plain lint bench gpu-check

setup: $(READY)

demo: $(READY)
	$(BIN)/python tools/demo.py

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# What users get from `pip install .`: the Python of .python-version, the latest libraries, no PyTorch.
test-plain: $(PLAIN)/bin/python
	$< -m pip install --quiet . pytest pytest-xdist
	OMP_NUM_THREADS=1 $(PLAIN)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile \
		tests/reports tests/test_jit.py tests/test_threads.py tests/video/test_frames.py tests/cli/test_tracks.py \
		tests/test_install.py::test_a_plain_install_detects_links_scores_and_reports

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(PEERS)
	PYTHONPATH=$(PEERS) $(BIN)/python benchmarks/inference.py $(ARGS)
	PYTHONPATH=$(PEERS) $(BIN)/python benchmarks/commands.py

gpu-check: $(READY)
	$(BIN)/python benchmarks/gpu_check.py $(ARGS)

$(PLAIN)/bin/python: .python-version | $(READY)
	'$(MICROMAMBA)' create --yes --quiet --prefix "$(CURDIR)/$(PLAIN)" --channel conda-forge pip python=$$(cat $<)
	touch '$@'

# Ultralytics is AGPL and only a peer, so it stays outside the environment's own packages.
$(PEERS): $(READY)
	$(PIP) --no-deps --upgrade --target '$@' -r benchmarks/peers.txt
	touch '$@'

$(READY): environment.yml pyproject.toml tests/oracles.txt | $(MICROMAMBA)
	rm -rf '$(ENV)'
	@if [ $(BUILD) = cuda ] && ! $(call CREATE,cuda) --dry-run; then \
		echo 'No CUDA build of Detectron2 fits this machine, so this installs the CPU build.' \
			'docs/gpu.md says how to use the GPU with a PyTorch of your own.' >&2; \
		$(call CREATE,cpu); \
	else \
		$(call CREATE,$(BUILD)); \
	fi
	$(PIP) --no-build-isolation --editable '.[train]'
	$(PIP) --no-deps --requirement tests/oracles.txt
	touch '$@'

.bootstrap/env/bin/micromamba:
	$(PYTHON) -m pip install --quiet --upgrade --target .bootstrap/python py-rattler==0.30.0
	PYTHONPATH=.bootstrap/python $(PYTHON) tools/get_micromamba.py .bootstrap/env
