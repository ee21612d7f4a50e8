PYTHON ?= python3
VENV ?= .venv
DATA ?= data
BENCHMARKS ?= speed neighbors linear_models likelihood paper.exact_speed diffusion_speed \
    diffusion_citation diffusion_kernels neural images two_views_and_nuisance real_pairs \
    few_labels pools scale suite
BIN := $(VENV)/bin
OLDEST ?= $(VENV)-oldest
# An index of torch builds, such as the CPU ones. By default pip chooses.
TORCH_INDEX ?=
INSTALL_TORCH = pip install -q $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX))

.PHONY: demo test lint test-oldest test-all test-gpu docs bench paper

demo: $(VENV)/.core
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -n 2

lint: $(VENV)/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-oldest: $(OLDEST)/.minimums
	$(OLDEST)/bin/pytest -n 2

test-all: test test-oldest

test-gpu: $(VENV)/.with-test
	@$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit(\
	    f'torch {torch.__version__} in $(VENV) finds no CUDA device. Install a build that does.')"
	$(BIN)/pytest -m gpu
	$(BIN)/python benchmarks/gpu.py

docs: $(VENV)/.with-docs
	$(BIN)/sphinx-build -W --keep-going -q -b html docs docs/_build/html

# The peers hold NumPy back, so they get an environment of their own.
bench:
	$(MAKE) VENV=$(VENV)-bench $(VENV)-bench/.with-bench
	set -e; for name in $(BENCHMARKS); do \
	    echo "== $$name"; \
	    case $$name in scale|diffusion_speed) data="";; \
	        linear_models) data="--adult $(DATA)/adult.csv.gz";; *) data="--data $(DATA)";; esac; \
	    PYTHONPATH=benchmarks $(VENV)-bench/bin/python -um benchmarks.$$name $$data; \
	done

paper: $(VENV)/.with-plot
	$(BIN)/python -m benchmarks.paper $(if $(wildcard $(DATA)/mnist.npz),--data $(DATA)) $(FLAGS)

%/bin/pip:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit(\
	    'Python 3.11 or later is needed, but $(PYTHON) is %d.%d. Name another, as in '\
	    'make PYTHON=python3.11.' % sys.version_info[:2])"
	$(PYTHON) -m venv $*

# torch goes first, so that the tested release is the one that satisfies the package's range.
$(VENV)/.core: pyproject.toml setup.cfg | $(BIN)/pip
	$(BIN)/$(INSTALL_TORCH) torch==2.13.0
	$(BIN)/pip install -q -e .
	touch $@

# Later pandas, polars and pyparsing deprecate what the oldest skrub, scikit-learn and matplotlib use.
$(OLDEST)/.minimums: pyproject.toml setup.cfg | $(OLDEST)/bin/pip
	grep -oE '"[a-z][^" ]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' \
	    | grep -v setuptools > $@.txt
	$(OLDEST)/bin/$(INSTALL_TORCH) -c $@.txt torch
	$(OLDEST)/bin/pip install -q -c $@.txt -e ".[test]" "pandas<3" "polars<1.40" "pyparsing<3.3"
	touch $@

.PRECIOUS: %/bin/pip $(VENV)/.with-%
$(VENV)/.with-%: $(VENV)/.core
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
