# `make run` and `make figures` take out=DIR. ARGS go to the command behind a target, e.g. `make test ARGS="-k slurm"`.
WANTED := $(shell cat .python-version)
FITS := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(WANTED)".split("."))))'
# The version in .python-version if it is installed, else any later one.
PYTHON ?= $(shell for python in python$(WANTED) $$(uv python find $(WANTED) 2>/dev/null) python3 python3.15 python; do \
	$$python $(FITS) 2>/dev/null && echo $$python && break; done)
out = runs
BIN := $(CURDIR)/.venv/bin
READY := .venv/.installed
# Through the environment, so that the shell takes any path as it is.
export TLCRL_OUT := $(value out)

.PHONY: setup run figures lint pytest test bench lock

setup: $(READY)
	@"$(BIN)/python" -m tlcrl.launch.libraries

$(READY): pyproject.toml requirements.lock .python-version
	@test -n "$(PYTHON)" || { echo "tlcrl needs Python $(WANTED) or later. Get it with: uv python install $(WANTED)" >&2; false; }
	@"$(BIN)/python" $(FITS) 2>/dev/null && test -x "$(BIN)/pip" || $(PYTHON) -m venv --clear .venv
	"$(BIN)/python" -m pip install --quiet --no-compile --constraint requirements.lock --editable '.[dev]'
	@# On all cores, where pip would take one. As with pip, a library's file that does not compile is no error.
	@"$(BIN)/python" -W ignore -m compileall -qq -j 0 -x '/(tests|sumo/tools)/' .venv/lib || true
	touch $@

run: setup
	"$(BIN)/tlcrl" train experiment=quickstart hydra/launcher=local out="$$TLCRL_OUT" $(ARGS)
	"$(BIN)/tlcrl" figures out="$$TLCRL_OUT"

figures: setup
	"$(BIN)/tlcrl" figures out="$$TLCRL_OUT" $(ARGS)

# mypy and import-linter go by folders, so they get a copy of the package as it is installed.
lint: setup
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp tlcrl hydra_plugins benchmarks pyproject.toml build/lint && cp -Rp analysis conf launch build/lint/tlcrl
	cd build/lint && "$(BIN)/python" -m mypy --cache-dir ../../.mypy_cache tlcrl hydra_plugins benchmarks
	cd build/lint && "$(BIN)/lint-imports" --no-cache --no-logo

# Side by side, as mypy takes one core for a minute the first time.
test: setup
	@$(MAKE) --no-print-directory --jobs 2 --assume-old setup lint pytest

# The tests start hundreds of processes, which need not each compile the source. Many tests wait, so three share two cores.
pytest: setup
	"$(BIN)/python" -m compileall -q tlcrl analysis launch hydra_plugins benchmarks
	"$(BIN)/pytest" --numprocesses 3 --dist loadgroup $(ARGS)

bench: setup
	"$(BIN)/python" -m pip install --quiet --constraint requirements.lock --editable '.[bench]'
	"$(BIN)/python" -m benchmarks $(ARGS)

# After a change to the dependencies in pyproject.toml. Which build of torch is used is left to the machine.
lock:
	"$(BIN)/python" -m pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev]'
	{ echo '# Written by `make lock`.'; "$(BIN)/python" -m pip freeze --exclude-editable \
		| grep -Ev '^(nvidia-|cuda-|triton=|sumo.rl=)' \
		| sed 's/+.*//; s/^pettingzoo==.*/&; python_version < "3.15"/'; } > requirements.lock
