# `make run` and `make figures` take out=DIR. ARGS go to the command behind a target, e.g. `make test ARGS="-k slurm"`.
PYTHON ?= python3
out = runs
BIN := .venv/bin
READY := .venv/.installed
# Through the environment, so that the shell takes any path as it is.
export TLCRL_OUT := $(value out)

.PHONY: setup run figures test bench lock

setup: $(READY)

$(READY): pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

run: setup
	$(BIN)/tlcrl train experiment=quickstart hydra/launcher=local out="$$TLCRL_OUT" $(ARGS)
	$(BIN)/tlcrl figures out="$$TLCRL_OUT"

figures: setup
	$(BIN)/tlcrl figures out="$$TLCRL_OUT" $(ARGS)

test: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(ARGS)

bench: setup
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

# After a change to the dependencies in pyproject.toml. Which build of torch is used is left to the machine.
lock:
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	{ echo '# Written by `make lock`.'; $(BIN)/python -m pip freeze --exclude-editable \
		| grep -Ev '^(nvidia-|cuda-|triton=|sumo.rl=)' | sed 's/+.*//'; } > requirements.lock
