# Shortcuts over CMake's presets. Unlike plain CMake, they install missing packages first.

JOBS ?= $(shell nproc)
# Read when a build folder is first configured. OFF makes rebuilds after an edit faster.
UNITY ?= ON
# Likewise. CI turns it on; a newer compiler's warnings must not stop a user's build.
WERROR ?= OFF
# Likewise: more options for CMake, such as -DBUILD_SHARED_LIBS=ON.
CMAKE_FLAGS ?=
# The emulator switches stacks with x86-64 instructions.
TEST_PRESETS ?= release $(if $(filter x86_64,$(shell uname -m)),emulator)

configure = test -f build/$(1)/build.ninja || \
  cmake --preset $(1) -DTARE_UNITY_BUILD=$(UNITY) -DTARE_WARNINGS_AS_ERRORS=$(WERROR) $(CMAKE_FLAGS)
build = $(call configure,$(1)) && cmake --build --preset $(1) --parallel $(JOBS) $(2)

.PHONY: all demo test bench race registers gpu-check dependencies fuzz dist dist-check wheel \
        python-check lint reference configure packages clean
.NOTPARALLEL:

all: packages
	$(call build,release,--target tare_program)

demo: all
	build/release/tare demo

test: packages
	$(foreach preset,$(TEST_PRESETS),\
	  ($(call build,$(preset))) && ctest --preset $(preset) --parallel $(JOBS) &&) true

bench: packages
	$(call build,release,--target tare-bench)
	build/release/tare-bench

# CONTESTS names a few; see bench/peers/race.py --help.
RACE_VENV ?= build/race/venv
race: packages
	scripts/install-packages --race
	$(call build,release,--target tare_program tare-bench)
	bench/peers/install $(RACE_VENV)
	scripts/with-options-of build/release $(RACE_VENV)/bin/pip install --quiet .
	$(RACE_VENV)/bin/python bench/peers/race.py $(CONTESTS)

registers: all
	scripts/install-packages --sass
	scripts/kernel_resources/registers.py build/release/tare

# REPORT is a folder, BUDGET is in seconds, and STEPS names a few; see scripts/gpu_check/check.py.
gpu-check: $(if $(wildcard dependencies/*),,packages)
	scripts/gpu_check/check.py $(STEPS) $(if $(REPORT),--output "$(REPORT)") $(BUDGET:%=--seconds %)

# For `make gpu-check` on a machine without a network.
dependencies:
	scripts/gather-dependencies

fuzz:
	scripts/install-packages --clang
	scripts/fuzz

dist:
	@scripts/install-packages --dist
	$(call build,package)
	cpack --config build/package/CPackConfig.cmake -B build/dist

dist-check:
	@scripts/install-packages --dist
	$(call build,release,--target tare_program tare-bench)
	tests/package/run build/release

# auditwheel copies the system's libraries in. Arrow's come with pyarrow.
wheel: export PATH := $(CURDIR)/build/python-tools/bin:$(PATH)
wheel:
	@scripts/install-packages --python
	$(call configure,package)
	rm -rf build/wheel
	scripts/with-options-of build/package pip wheel --no-deps --wheel-dir build/wheel .
	auditwheel repair --exclude 'libarrow*' --exclude 'libparquet*' -w build/dist build/wheel/*.whl

python-check:
	@scripts/install-packages --python
	$(call configure,release)
	tests/package/run build/release python

lint: configure
	scripts/install-packages --lint
	scripts/lint

reference: packages
	$(call build,release,--target print-options)
	scripts/reference/write.py pages build/release

configure: packages
	$(call configure,release)
	$(call configure,emulator)

packages:
	@scripts/install-packages

clean:
	rm -rf build
