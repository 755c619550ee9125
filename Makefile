# The front door. CMake does the building; CMAKE_FLAGS passes it options.
#
#   make                     build/bin/falx, build/lib/libfalx.so and all else
#   make demo                install missing packages, build, and run the demo on every device
#   make test                install missing packages, build, and run the tests
#   make stress              the long forms of the tests of faults, also under the sanitizers
#   make install PREFIX=DIR  install the library, its headers, the command and the manual
#   make package             make a Debian package of the same, in the build tree
#   make doors               install oneAPI's runtimes, and build the doors that `falx exec` needs
#   make sycl                the same, with DPC++ and the SYCL examples, tests and benchmarks
#   make peers               install the runtimes that `falx bench` compares with
#   make reference           write docs/api.md from the headers
#   make lint                run the formatters' and analysers' checks
#   make clean               remove the build tree, peers included

BUILD = build
PREFIX = /usr/local
CMAKE_FLAGS =
MAKEFLAGS += --no-print-directory

configure = cmake -S . -B "$(BUILD)" -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
build = $(configure) && cmake --build "$(BUILD)"
with_runtimes = runtimes=$$(scripts/install-oneapi "$(BUILD)/oneapi" $(1) 2026.0 2026.1 2026.2) && \
	$(configure) -DONEAPI_RUNTIMES="$$runtimes"

.PHONY: all demo test stress install package doors sycl peers reference lint clean
.NOTPARALLEL:

all:
	@scripts/need-packages --check build
	@$(build)

demo:
	@scripts/need-packages build
	@$(build) --target falx_cli falx_demo
	@echo
	@"$(BUILD)/bin/falx" demo

test:
	@scripts/need-packages build test package
	@$(build)
	@ctest --test-dir "$(BUILD)" --parallel "$$(nproc)" --output-on-failure --no-tests=error

# Takes a build tree, its options, its targets, and a pattern for the names of the tests to run.
long_tests = cmake -S . -B "$(1)" -G Ninja --log-level=WARNING $(CMAKE_FLAGS) $(2) && \
	cmake --build "$(1)" --target $(3) && \
	ctest --test-dir "$(1)" -C long -R '^long_($(4))' --verbose --no-tests=error
sanitize = -DCMAKE_C_COMPILER=clang-22 -DFALX_SANITIZE=
comma = ,

stress:
	@scripts/need-packages build test sanitizers
	@$(call long_tests,$(BUILD),,all,.*)
	@$(call long_tests,$(BUILD)/address,$(sanitize)address$(comma)undefined,stress_injection stress_door,injection_on_cpu|door)
	@$(call long_tests,$(BUILD)/thread,$(sanitize)thread,stress_soak,soak)

install:
	@scripts/need-packages --check build
	@$(build) --target falx_product
	@umask 022 && cmake --install "$(BUILD)" --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

package:
	@scripts/need-packages build package
	@$(build) --target falx_product
	@umask 022 && cd "$(BUILD)" && cpack

doors:
	@scripts/need-packages build sycl
	@$(call with_runtimes,2025.3)
	@cmake --build "$(BUILD)" --target falx_cli falx_door

sycl:
	@scripts/need-packages build sycl
	@$(if $(ONEAPI_ROOT),,scripts/install-conda "$(BUILD)/dpcpp" bin/icpx dpcpp_impl_linux-64=2025.3 intel-opencl-rt=2025.3)
	@$(call with_runtimes) -DONEAPI_ROOT="$(or $(ONEAPI_ROOT),$(abspath $(BUILD))/dpcpp)"
	@cmake --build "$(BUILD)" --target falx_door all

peers:
	@scripts/install-peers "$(BUILD)/peers"

reference:
	@scripts/need-packages reference
	@page=$$(scripts/reference.py) && printf '%s\n' "$$page" >docs/api.md

lint:
	@scripts/need-packages build lint reference
	@$(build)
	@scripts/lint "$(BUILD)"

clean:
	rm -rf -- "$(BUILD)"
