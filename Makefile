# Each target sets up what it needs. docs/development.md describes them.

PYTHON ?= python3
VENV ?= .venv
TORCH_VENV ?= build/torch-venv
LIBRARIES_VENV ?= build/libraries-venv
ARM_CC ?= aarch64-linux-gnu-gcc
QEMU ?= qemu-aarch64
# Processes that one target may use, for its compilers and for its tests.
JOBS ?= 2

BIN := $(abspath $(VENV))/bin
# cython-lint looks for pycodestyle there.
export PATH := $(BIN):$(PATH)
HEADERS := $(wildcard src/*/*.h)
CYTHON := $(shell find src fastsmo -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
ENGINE := $(CYTHON) $(HEADERS) $(wildcard src/*/*.c) setup.py
# The timeout is only there to end a hang, and to show where it was.
PYTEST := -m pytest -o faulthandler_timeout=400 -o faulthandler_exit_on_timeout=true
WORKERS := $(if $(filter 1,$(JOBS)),,--numprocesses=$(JOBS) --dist=worksteal)

.PHONY: docs demo test instruction-sets pytorch patched bench lint installs sanitize clang vector neon clean

demo: $(VENV)/built
	$(BIN)/python examples/demo.py

test: $(VENV)/built $(VENV)/group-test
	$(BIN)/python $(PYTEST) $(WORKERS)

# The tests that compare answers. `make test` runs them at the CPU's best instruction set, and this at each other one.
ANSWER_TESTS := $(addprefix tests/,engine kernels model training estimators functions selection) -k "not dask" \
	$(patsubst %,--ignore=tests/%.py,$(addprefix engine/test_,instruction_sets interrupts good_guest) \
	functions/test_capi model/test_collector selection/test_sklearn_tools)

instruction-sets: $(VENV)/built $(VENV)/group-test
	set -e; sets=$$($(BIN)/python -c "from fastsmo._engine._simd import available; print(*available()[1:])"); \
	for isa in $$sets; do \
		echo "FASTSMO_SIMD=$$isa"; FASTSMO_SIMD=$$isa $(BIN)/python $(PYTEST) -q $(WORKERS) $(ANSWER_TESTS); \
	done

# PyTorch has its own environment, so the other tests show that nothing needs it. The engine is imported in place.
pytorch: $(VENV)/built $(TORCH_VENV)/group-pytorch
	$(TORCH_VENV)/bin/python $(PYTEST) -q tests/backends/pytorch

# Other people's code under the patch. Their pins must not change .venv, so they too have their own environment.
# scikit-learn's tests get none of our pytest settings.
SKLEARN_TESTS := sklearn.svm sklearn.tests.test_multiclass sklearn.tests.test_calibration sklearn.model_selection

patched: $(VENV)/built $(LIBRARIES_VENV)/group-libraries
	$(LIBRARIES_VENV)/bin/python $(PYTEST) -q --disable-warnings tests/patch/check_libraries.py
	PYTHONPATH=$(CURDIR):$(CURDIR)/tests/support $(LIBRARIES_VENV)/bin/python -m fastsmo run $(PYTEST) -q \
		--disable-warnings -c /dev/null -p no:cacheprovider -p under_the_patch --pyargs $(SKLEARN_TESTS)

# Sphinx writes the examples' pages and the reference beside the others. They are made anew, so that the examples run.
docs: $(VENV)/built $(VENV)/group-docs
	rm -rf docs/gallery docs/reference build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs
	@echo "Open build/docs/index.html"

bench: $(VENV)/built $(VENV)/group-test
	$(BIN)/python -m pytest benchmarks --benchmark-columns=min,median,rounds

# mypy reads the types of the optional packages, which come with the tests.
lint: $(VENV)/built $(VENV)/group-test $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(CYTHON) $(shell find tests -name '*.pyx' -o -name '*.pxd' -o -name '*.pxi')
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

installs: $(VENV)/built
	PYTHON=$(PYTHON) .ci/check-installs

clean:
	rm -rf build dist fastsmo.egg-info fastsmo/*.so fastsmo/_engine/*.so $(VENV)/built

$(VENV)/created $(TORCH_VENV)/created $(LIBRARIES_VENV)/created:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet "pip>=25.1"
	touch $@

$(VENV)/built: $(VENV)/created pyproject.toml $(ENGINE)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(TORCH_VENV)/group-pytorch: $(TORCH_VENV)/created pyproject.toml
	$(@D)/bin/python -m pip install --quiet --no-compile --group pytorch
	touch $@

$(LIBRARIES_VENV)/group-libraries: $(LIBRARIES_VENV)/created pyproject.toml
	$(@D)/bin/python -m pip install --quiet --no-compile --group libraries
	touch $@

# Other builds compile the usual build's C into build/<target>/lib. Python runs from there, so that it imports them.
BUILD = $(BIN)/python setup.py --quiet build --parallel $(JOBS) --build-base build/$@ --build-lib build/$@/lib
IN_BUILD = cd build/$@/lib &&
# The tests that drive the compiled code hardest.
ENGINE_TESTS := $(patsubst %,$(CURDIR)/tests/%.py, \
	$(addprefix engine/test_,optimum awkward_sizes cache_and_shrinking thread_count interrupts) \
	$(addprefix model/test_,decisions collector) files/test_parser_fuzz checks/test_bad_input \
	$(addprefix functions/test_,check_kkt qp) training/test_hard_margin) $(CURDIR)/tests/kernels
# A sanitizer's report would be lost with a captured descriptor, or with a worker process.
PYTEST_ENGINE = $(BIN)/python $(PYTEST) -q --capture=sys $(ENGINE_TESTS)
# Scope checks would keep the vector code's sums out of registers, and make it ten times slower.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope
# They would double the time of the sanitized run. Smaller fits cover the same code.
LARGE_FITS := same_bits_for_any_n_jobs and (cache or wide or large)

sanitize clang: $(VENV)/built $(VENV)/group-test

# Python itself leaks by design, and its own allocator would hide freed objects.
# libstdc++ must load early for ASan to pass on SciPy's exceptions.
sanitize:
	CC=gcc FASTSMO_CFLAGS="-Og -g1 -fno-wrapv $(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BUILD)
	$(IN_BUILD) LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		UBSAN_OPTIONS=print_stacktrace=1 $(PYTEST_ENGINE) --stress-collector -k "not ($(LARGE_FITS))"

clang:
	CC=clang FASTSMO_CFLAGS=-O1 $(BUILD)
	$(IN_BUILD) $(PYTEST_ENGINE)

# The vector code on its own, with the flags that setup.py gives it.
VECTOR_OBJECTS := $(patsubst %.c,%.o,$(notdir $(wildcard src/vector/*.c tests/vector/*.c)))
VECTOR_HEADERS := $(wildcard src/vector/*.h tests/vector/*.h)
VECTOR_FLAGS := -O3 -fno-math-errno -ffp-contract=fast -Wall -Wno-psabi -Isrc/vector

vector: build/vector/check
	$<

neon: build/neon/check
	$(QEMU) $< --quick

build/vector/%: VECTOR_CC = $(CC) $(CFLAGS)
build/neon/%: VECTOR_CC = $(ARM_CC) -static
# Vectors wider than the CPU's take a minute to optimise.
build/vector/isa_wide.o: VECTOR_FLAGS += -Og
vpath %.c src/vector tests/vector

build/vector/check: $(addprefix build/vector/,$(VECTOR_OBJECTS))
build/neon/check: $(addprefix build/neon/,$(VECTOR_OBJECTS))
build/vector/check build/neon/check:
	$(VECTOR_CC) $^ -lm -o $@

COMPILE = mkdir -p $(@D) && $(VECTOR_CC) $(VECTOR_FLAGS) -c $< -o $@

build/vector/%.o: %.c $(VECTOR_HEADERS)
	$(COMPILE)

build/neon/%.o: %.c $(VECTOR_HEADERS)
	$(COMPILE)
