# Every target does its own set-up, in .venv. All it needs is Python 3.11 or later and g++.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: build demo test lint debug fuzz vectorization clean

# pip would compile the bytecode. Where Python may not write it, each import takes seconds without.
build: .venv/.base
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q olap

demo: build
	$(BIN)/python examples/demo.py

# The whole suite runs last, so that its count is the closing line.
test: build .venv/.test
	OLAP_ISA=sse2 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 tests/kernels \
		tests/jit/test_compiled_expressions.py
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4

lint: build .venv/.test .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest olap._kernels --mypy-config-file pyproject.toml \
		--ignore-disjoint-bases --allowlist .ci/stubtest-allowlist
	$(BIN)/lint-imports --no-cache

# Builds a second copy of the package, and leaves the release build in place. Python itself is not
# instrumented, so the sanitizer is preloaded, and leaks are not reported. TESTS narrows the run.
debug: .venv/.test
	OLAP_BUILD=debug $(BIN)/python setup.py --quiet build --build-lib build/debug/lib
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 ARROW_DEFAULT_MEMORY_POOL=system \
	PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/build/debug/lib" \
	$(BIN)/python -m pytest -q --capture=sys $(TESTS)

# TARGET is one of those in fuzz/targets.py. atheris brings the sanitizer and libFuzzer.
SECONDS ?= 600
fuzz: .venv/.fuzz
	OLAP_BUILD=fuzz CC=clang CXX=clang++ $(BIN)/python setup.py --quiet build --build-lib build/fuzz/lib
	LD_PRELOAD="$$($(BIN)/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 ARROW_DEFAULT_MEMORY_POOL=system \
	PYTHONPATH="$(CURDIR)/build/fuzz/lib" $(BIN)/python fuzz/run.py $(TARGET) -max_total_time=$(SECONDS)

# Each vectorised loop, with its vector width and how many copies of it there are.
vectorization: .venv/.base
	mkdir -p build/report
	OLAP_BUILD=report $(BIN)/python setup.py --quiet build_ext --force 2> build/report/log \
		|| { cat build/report/log; exit 1; }
	grep 'loop vectorized' build/report/log | sort -V | uniq -c

clean:
	rm -rf .venv build dist olap.egg-info
	find olap -name '*.so' -delete

# Installs the requirements that a Python expression picks from pyproject.toml, which is `p`.
define install
	$(BIN)/python -c "import tomllib; p = tomllib.load(open('pyproject.toml', 'rb')); \
		print(*$(1), sep='\n')" > $@.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $@.txt
	touch $@
endef

# The checkout goes on the environment's path. An editable install would compile everything twice.
.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	pwd > "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/olap.pth"
	$(call install,p['build-system']['requires'] + p['project']['dependencies'])

.venv/.test .venv/.dev .venv/.fuzz: .venv/.%: .venv/.base
	$(call install,p['project']['optional-dependencies']['$*'])
