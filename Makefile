# Each target sets up what it needs. docs/development.md describes them.

PYTHON ?= python3
VENV ?= .venv
ARM_CC ?= aarch64-linux-gnu-gcc
QEMU ?= qemu-aarch64

BIN := $(abspath $(VENV))/bin
# cython-lint looks for pycodestyle there.
export PATH := $(BIN):$(PATH)
HEADERS := $(wildcard src/*.h src/vector/*.h)
ENGINE := $(wildcard src/*.pyx src/vector/*.c fastsmo/*.pxd) $(HEADERS) setup.py
# Scope checks would keep the vector code's sums out of registers, and make it ten times slower.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope
# The tests that drive the compiled code hardest, for builds other than the usual one.
ENGINE_TESTS := $(patsubst %,$(CURDIR)/tests/test_%.py,optimum check_kkt cache_and_shrinking decisions \
	awkward_sizes thread_count interrupts good_guest bad_input hard_margin hard_problems)

.PHONY: demo test lint bench sanitize clang no-openmp vector neon clean

demo: $(VENV)/built
	$(BIN)/python examples/demo.py

test: $(VENV)/built $(VENV)/group-test
	$(BIN)/python -m pytest

bench: $(VENV)/built $(VENV)/group-test
	$(BIN)/python -m pytest benchmarks --benchmark-columns=min,median,rounds

lint: $(VENV)/built $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(wildcard src/*.pyx fastsmo/*.pxd tests/*.pyx)
	$(BIN)/mypy

clean:
	rm -rf build dist fastsmo.egg-info fastsmo/*.so $(VENV)/built

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@

$(VENV)/built: $(VENV)/created pyproject.toml $(ENGINE)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

# Other builds go to build/<target>/lib. Python runs from there, so that it imports that build.
BUILD = $(BIN)/python setup.py --quiet build --build-base build/$@ --build-lib build/$@/lib
IN_BUILD = cd build/$@/lib &&
PYTEST_ENGINE = $(BIN)/python -m pytest -q --capture=sys $(ENGINE_TESTS)

sanitize clang no-openmp: $(VENV)/built $(VENV)/group-test

# Python itself leaks by design. libstdc++ must load early for ASan to pass on SciPy's exceptions.
sanitize:
	CC=gcc FASTSMO_CFLAGS="-O2 -g1 -fno-wrapv $(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BUILD)
	$(IN_BUILD) LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 $(PYTEST_ENGINE)

clang:
	CC=clang $(BUILD)
	$(IN_BUILD) $(BIN)/python -c "import fastsmo; fastsmo.show_config()" | grep "OpenMP: yes"
	$(IN_BUILD) $(PYTEST_ENGINE)

no-openmp:
	CC="$(CURDIR)/tests/cc-without-openmp" FASTSMO_CFLAGS=-O1 $(BUILD)
	$(IN_BUILD) $(BIN)/python -c "import fastsmo; fastsmo.show_config()" | grep "OpenMP: no"
	$(IN_BUILD) $(PYTEST_ENGINE)

# The vector code on its own, with the flags that setup.py gives it.
VECTOR_CHECK := $(wildcard src/vector/*.c tests/vector/*.c)
VECTOR_FLAGS := -O3 -fno-math-errno -ffp-contract=fast -Wall -Wno-psabi -Isrc/vector

vector: build/vector-check
	$<

neon: build/vector-check-arm
	$(QEMU) $<

build/vector-check: $(VECTOR_CHECK) $(HEADERS)
	mkdir -p build
	$(CC) $(VECTOR_FLAGS) $(CFLAGS) $(VECTOR_CHECK) -lm -o $@

build/vector-check-arm: $(VECTOR_CHECK) $(HEADERS)
	mkdir -p build
	$(ARM_CC) $(VECTOR_FLAGS) -static $(VECTOR_CHECK) -lm -o $@
