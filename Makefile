PYTHON ?= python3
VENV ?= .venv
DATA ?= data
BENCHMARKS ?= suite few_labels real_pairs two_views_and_nuisance images speed scale linear_models \
    likelihood neural diffusion_citation diffusion_kernels diffusion_speed
BIN := $(VENV)/bin
OLDEST := $(VENV)/oldest

.PHONY: demo test lint test-oldest test-all docs bench paper

demo: $(VENV)/.core
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -n 2

lint: $(VENV)/.with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The oldest supported scikit-learn shadows the newest, so that both share one torch.
test-oldest: $(VENV)/.with-test
	test -d $(OLDEST)/sklearn || $(BIN)/pip install -q --no-deps --target $(OLDEST) "scikit-learn==1.6.*"
	PYTHONPATH=$(abspath $(OLDEST)) $(BIN)/pytest -n 2

test-all: test test-oldest

docs: $(VENV)/.with-docs
	$(BIN)/sphinx-build -W --keep-going -q -b html docs docs/_build/html

# The peers hold NumPy back, so they get an environment of their own.
bench:
	$(MAKE) VENV=$(VENV)-bench $(VENV)-bench/.with-bench
	set -e; for name in $(BENCHMARKS); do \
	    echo "== $$name"; \
	    case $$name in scale|linear_models|diffusion_speed) data="";; *) data="--data $(DATA)";; esac; \
	    $(VENV)-bench/bin/python benchmarks/$$name.py $$data; \
	done

paper: $(VENV)/.with-plot
	$(BIN)/python -m benchmarks.paper $(if $(wildcard $(DATA)/mnist.npz),--data $(DATA)) $(FLAGS)

# torch goes first, so that the tested release is the one that satisfies the package's range.
$(VENV)/.core: pyproject.toml setup.cfg
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e .
	touch $@

.PRECIOUS: $(VENV)/.with-%
$(VENV)/.with-%: $(VENV)/.core
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
