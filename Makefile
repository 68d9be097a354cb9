# Works with GNU make 3.81, which macOS ships.

PREFIX = /usr/local
PKGS = ./...
VERSION =
VERIFY =

MODULE := github.com/fend-dev/fend
HOST_OS := $(shell go env GOHOSTOS)
HOST_ARCH := $(shell go env GOHOSTARCH)

# Building, linting and vetting use the same flags, so that gVisor and gRPC are
# compiled once for each platform, and once more for the race detector.
GO := CGO_ENABLED=0 go
# gRPC's tracing page links templates, and with those the linker keeps every method.
export GOFLAGS += -tags=grpcnotrace
LINK_FLAGS := -s -w$(if $(VERSION), -X $(MODULE)/api.Version=$(VERSION))
BUILD_FLAGS := -trimpath -ldflags '$(LINK_FLAGS)'

# Some shells pass PREFIX=~/x on with the tilde in it.
ROOT = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(PREFIX))

PROGRAMS := bin/fend bin/fend-helper bin/fend-menubar bin/fend-agent-linux-$(HOST_ARCH)
ifeq ($(HOST_OS),darwin)
PROGRAMS += bin/fend-vm
PACKAGER := macos
HELPER_PLIST := -linkmode=external -extldflags=-Wl,-sectcreate,__TEXT,__info_plist,cmd/fend-helper/Info.plist
# The tests of the driver run bin/fend-vm.
BUILD_FOR_TESTS := build
# Else the programs would ask for the macOS that built them. Info.plist has the same.
export MACOSX_DEPLOYMENT_TARGET = 13.0
else
PACKAGER := linux
endif

.PHONY: build install uninstall package demo test test-all verify-macos lint typecheck unit e2e bench microbench generate clean demo-deps test-deps package-deps
.NOTPARALLEL:

build:
	GOOS=linux $(GO) build $(BUILD_FLAGS) -o bin/fend-agent-linux-$(HOST_ARCH) ./cmd/fend-agent
ifeq ($(HOST_OS),darwin)
	$(GO) build $(BUILD_FLAGS) -o bin/ ./cmd/fend
	CGO_ENABLED=1 go build $(BUILD_FLAGS) -o bin/ ./cmd/fend-menubar
	CGO_ENABLED=1 go build -trimpath -ldflags '$(LINK_FLAGS) $(HELPER_PLIST)' -o bin/ ./cmd/fend-helper
	codesign --force --sign - --identifier dev.fend.helper bin/fend-helper
	cd vmm/vz && CGO_ENABLED=1 go build $(BUILD_FLAGS) -o ../../bin/fend-vm .
	codesign --force --sign - --entitlements entitlements/fend-vm.plist bin/fend-vm
else
	$(GO) build $(BUILD_FLAGS) -o bin/ ./cmd/fend ./cmd/fend-helper ./cmd/fend-menubar
endif

install: build
	scripts/install.sh "$(ROOT)" $(PROGRAMS)

uninstall:
	rm -rf "$(ROOT)/bin/fend" "$(ROOT)/bin/fend-menubar" "$(ROOT)/libexec/fend" \
		"$(ROOT)/share/applications/fend.desktop" "$(ROOT)/share/icons/hicolor/scalable/apps/fend.svg"

# docs/macos.md has the variables that these scripts read.
package: package-deps build
	rm -rf dist
	packaging/$(PACKAGER)/package.sh bin dist
	packaging/npm/package.sh dist

demo: demo-deps build
	examples/demo.sh

test: test-deps $(BUILD_FOR_TESTS) lint typecheck unit e2e

# Adds Intel Macs, the slow suites, and those that install from the real registry.
test-all: export FEND_TEST_ALL = 1
test-all: test

# docs/macos.md has the flags that VERIFY takes.
verify-macos: build
	@$(GO) run -trimpath ./tools/verifymacos $(VERIFY)

demo-deps test-deps package-deps:
	@scripts/deps.sh $(@:-deps=)

lint:
	scripts/lint.sh $(PKGS)

typecheck:
	GOOS=linux $(GO) vet -trimpath $(PKGS)
	set -e; for arch in arm64$(if $(FEND_TEST_ALL), amd64); do \
		GOOS=darwin GOARCH=$$arch $(GO) build -trimpath -o /dev/null $(PKGS); \
		GOOS=darwin GOARCH=$$arch $(GO) vet -trimpath $(PKGS); \
	done
	$(GO) run -trimpath ./tools/darwincheck $(PKGS)
	cd vmm/vz && GOOS=darwin GOARCH=arm64 $(GO) vet -trimpath -modfile=check.mod .
	tools/page/check.sh

# typecheck has vetted the tests. By default the detector waits a second after each package.
unit:
	GORACE=atexit_sleep_ms=0 go test -race -vet=off $$(go list -e $(PKGS) | grep -Ev '^$(MODULE)/e2e(/|$$)')

e2e: $(BUILD_FOR_TESTS)
	$(GO) test -trimpath -vet=off -count=1 -timeout $(if $(FEND_TEST_ALL),45m,18m) $$(go list ./e2e/...$(if $(FEND_TEST_ALL),, | grep -v /e2e/online))
	$(if $(FEND_TEST_ALL),FEND_TEST_BROWSER=firefox $(GO) test -trimpath -vet=off -count=1 ./e2e/viewer)

bench: build
	bench/run.sh

microbench:
	go test -p 1 -run '^$$' -bench . -benchmem $(PKGS)

generate:
	tools/proto/generate.sh

clean:
	rm -rf bin dist
