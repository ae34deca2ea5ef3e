# Each target sets up what it needs. docs/development.md describes them.

PYTHON ?= python3
VENV ?= .venv
TORCH_VENV ?= build/torch-venv
LIBRARIES_VENV ?= build/libraries-venv
NEWEST_PYTHON ?= 3.15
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

.PHONY: demo test docs lint bench clean instruction-sets pytorch patched installs sanitize races clang vector \
	oldest newest contracts windows arm compiles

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

installs: $(VENV)/created
	.ci/need git
	PYTHON=$(PYTHON) .ci/check-installs

# The lower bounds of the dependencies, with the usual build's engine.
oldest: $(VENV)/built build/oldest/group-oldest
	build/oldest/bin/python $(PYTEST) -q $(WORKERS) $(WITHOUT_TOOLS)

# The newest Python needs a build of its own. It is installed, and so is tested from outside the checkout.
newest: $(VENV)/built
	test -e build/newest || micromamba create --quiet --yes --prefix build/newest --channel conda-forge \
		python=$(NEWEST_PYTHON) pip
	build/newest/bin/python -m pip install --quiet --upgrade --group test
	.ci/copy-source build/newest/source
	build/newest/bin/python -m pip install --quiet --force-reinstall --no-deps build/newest/source
	cd build/newest && bin/python $(PYTEST) -q $(WORKERS) $(CURDIR)/tests

# scikit-learn's contract, on the versions between the oldest and the newest. `make test` has covered the one installed.
CONTRACT_TESTS := $(addprefix tests/,estimators/test_sklearn_suite.py estimators/test_estimators.py \
	estimators/test_parity.py estimators/test_export.py files/test_pickling.py patch selection)
WITHOUT_TOOLS := --ignore=tests/selection/test_sklearn_tools.py

contracts: $(VENV)/built $(VENV)/group-test
	set -e; for version in 1.7 1.8 1.9; do \
		python -c "import sklearn, sys; sys.exit(sklearn.__version__.startswith('$$version.'))" || continue; \
		pip install --quiet --upgrade --no-deps --target build/scikit-learn-$$version "scikit-learn==$$version.*"; \
		PYTHONPATH=$(CURDIR)/build/scikit-learn-$$version python $(PYTEST) -q $(WORKERS) $(CONTRACT_TESTS) $(WITHOUT_TOOLS); \
	done

# Other platforms. Emulation is slow, so ARM takes the tests of answers on small problems.
WINDOWS_TESTS := engine estimators files cli checks/test_threads.py
ARM_TESTS := $(patsubst %,engine/test_%.py,optimum double_double true_optimal) \
	estimators/test_parity.py

windows arm compiles: $(VENV)/built $(VENV)/group-test

windows:
	JOBS=$(JOBS) .ci/check-windows -q --timeout=400 $(WORKERS) $(addprefix $(CURDIR)/tests/,$(WINDOWS_TESTS))

arm: build/neon/check
	qemu-aarch64 $< --quick
	JOBS=$(JOBS) .ci/check-arm -q --timeout=900 $(WORKERS) $(addprefix $(CURDIR)/tests/,$(ARM_TESTS))

compiles:
	JOBS=$(JOBS) .ci/check-compiles

clean:
	rm -rf build dist fastsmo.egg-info fastsmo/*.so fastsmo/_engine/*.so $(VENV)/built

$(VENV)/created $(TORCH_VENV)/created $(LIBRARIES_VENV)/created build/oldest/created:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet "pip>=25.1"
	touch $@

$(VENV)/built: $(VENV)/created pyproject.toml $(ENGINE)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/group-%: $(VENV)/created pyproject.toml
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

build/oldest/group-oldest: build/oldest/created pyproject.toml
	$(@D)/bin/python -m pip install --quiet --group oldest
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
	$(addprefix engine/test_,optimum awkward_sizes cache_and_shrinking shared_columns thread_count interrupts) \
	$(addprefix model/test_,decisions collector) files/test_parser_fuzz checks/test_bad_input \
	$(addprefix functions/test_,check_kkt qp) training/test_hard_margin) $(CURDIR)/tests/kernels
# A sanitizer's report would be lost with a captured descriptor, or with a worker process.
PYTEST_ENGINE = $(BIN)/python $(PYTEST) -q --capture=sys $(ENGINE_TESTS)
# Scope checks would keep the vector code's sums out of registers, and make it ten times slower.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-sanitize-address-use-after-scope
# They would double the time of the sanitized run. Smaller fits cover the same code.
LARGE_FITS := same_bits_for_any_n_jobs and (cache or wide or large)

sanitize races clang: $(VENV)/built $(VENV)/group-test

# Python itself leaks by design, and its own allocator would hide freed objects.
# libstdc++ must load early for ASan to pass on SciPy's exceptions.
sanitize:
	CC=gcc FASTSMO_CFLAGS="-Og -g1 -fno-wrapv $(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BUILD)
	$(IN_BUILD) LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		UBSAN_OPTIONS=print_stacktrace=1 $(PYTEST_ENGINE) --stress-collector -k "not ($(LARGE_FITS))"

# Python is not instrumented, but the sanitizer sees its locks. It cannot see OpenBLAS's, and needs fixed addresses.
RACE_TESTS := $(patsubst %,$(CURDIR)/tests/%.py,engine/test_thread_count engine/test_good_guest engine/test_splitting \
	engine/test_shared_columns kernels/test_sharing)

races:
	CC=gcc FASTSMO_CFLAGS="-O1 -g1 -fsanitize=thread" LDFLAGS=-fsanitize=thread $(BUILD)
	$(IN_BUILD) OPENBLAS_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 setarch --addr-no-randomize \
		env LD_PRELOAD="$$(gcc -print-file-name=libtsan.so)" $(BIN)/python $(PYTEST) -q --capture=sys $(RACE_TESTS) \
		-k "(threads or n_jobs) and not (do_start or ($(LARGE_FITS)))"

clang:
	.ci/need clang
	CC=clang FASTSMO_CFLAGS=-O1 $(BUILD)
	$(IN_BUILD) $(PYTEST_ENGINE)

# The vector code on its own, with the flags that setup.py gives it.
VECTOR_OBJECTS := $(patsubst %.c,%.o,$(notdir $(wildcard src/vector/*.c tests/vector/*.c)))
VECTOR_HEADERS := $(wildcard src/vector/*.h tests/vector/*.h)
VECTOR_FLAGS := -O3 -fno-math-errno -ffp-contract=fast -Wall -Wno-psabi -Isrc/vector

vector: build/vector/check
	$<

build/vector/%: VECTOR_CC = $(CC) $(CFLAGS)
build/neon/%: VECTOR_CC = aarch64-linux-gnu-gcc -static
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
	@.ci/need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	$(COMPILE)
