# The front door. CMake does the building; CMAKE_FLAGS passes it options.
#
#   make                     build/bin/falx, build/lib/libfalx.so and all else
#   make demo                install missing packages, build, and run the demo on every device
#   make test                install missing packages, build, and run the tests
#   make install PREFIX=DIR  install the library, its header and the command
#   make lint                run the formatters' and analysers' checks
#   make peers               install the runtimes that `falx bench` compares with
#   make sycl                install DPC++ unless ONEAPI_ROOT names it, and build the SYCL door
#   make clean               remove the build tree, peers included

BUILD = build
PREFIX = /usr/local
CMAKE_FLAGS =
MAKEFLAGS += --no-print-directory

configure = cmake -S . -B "$(BUILD)" -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
build = $(configure) && cmake --build "$(BUILD)"

.PHONY: all demo test install lint peers sycl clean
.NOTPARALLEL:

all:
	@scripts/need-packages --check build
	@$(build)

demo:
	@scripts/need-packages build
	@$(build) --target poisson falx_cli
	@echo
	@"$(BUILD)/examples/poisson"

test:
	@scripts/need-packages build test
	@$(build)
	@ctest --test-dir "$(BUILD)" --parallel "$$(nproc)" --output-on-failure --no-tests=error

install: all
	@cmake --install "$(BUILD)" --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

lint:
	@scripts/need-packages build lint
	@$(build)
	@scripts/lint "$(BUILD)"

peers:
	@scripts/install-peers "$(BUILD)/peers"

sycl:
	@scripts/need-packages build
	@$(if $(ONEAPI_ROOT),,scripts/install-conda "$(BUILD)/dpcpp" bin/icpx dpcpp_impl_linux-64=2025.3 intel-opencl-rt=2025.3)
	@$(configure) -DONEAPI_ROOT="$(or $(ONEAPI_ROOT),$(abspath $(BUILD))/dpcpp)"
	@cmake --build "$(BUILD)" --target falx_door all

clean:
	rm -rf -- "$(BUILD)"
