# `make help` lists the targets. ARGS is passed on by dev, test, bench and drill.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -X github.com/grantworker/grantworker/internal/version.Version=$(VERSION)

GOLANGCI_VERSION = v2.16.0
GOLANGCI ?= $(CURDIR)/bin/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

# Under `make -j2 test lint`, linting takes only the time that the tests spend waiting.
IDLE = nice -n 19

# Debian puts pgbouncer in /usr/sbin, which is not on an ordinary user's PATH.
export PATH := $(PATH):/usr/sbin

.PHONY: help build install servers demo dev test test-containers test-bento lint bench drill image check-deploy dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

build: ## Build grantworker and publisher into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

install: ## Install both into Go's bin folder
	go install -ldflags '$(LDFLAGS)' ./cmd/...

servers: ## Install Postgres and Redis if they are missing
	@scripts/require.sh postgres redis

demo: servers build ## Send an example file twice, and show that it grants once
	@scripts/demo.sh

dev: servers build ## Run a worker on local servers, keeping their data
	@bin/grantworker dev $(ARGS)

# Building first spares the tests that build a worker from each compiling the same
# libraries. Most tests wait on servers, so more run at once than there are cores.
TEST = go test -race -p 3 -parallel 4 $(ARGS)

test: build ## Run the tests on real local servers, with the race detector
	@scripts/require.sh postgres redis pgbouncer chromium node cc curl
	$(TEST) ./...

# Tests that crash or reconfigure a server still start a local one of their own.
test-containers: build ## Run the same tests with the shared servers in containers
	@scripts/require.sh postgres redis pgbouncer chromium node cc curl
	$(TEST) -tags containers ./...

# This test lives in bench, which keeps Bento out of the product's module.
test-bento: servers ## Test the Bento recipe
	go test -C bench -vet=off ./peer

# The linter's default cache is shared by every clone, and replays one clone's findings,
# under that clone's paths, in the others.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint: $(GOLANGCI) ## Run go vet and golangci-lint on all the code
	$(IDLE) go vet -tags containers ./...
	$(IDLE) '$(GOLANGCI)' run ./...
	cd bench && $(IDLE) '$(GOLANGCI)' run ./...

bench: servers build ## Measure the worker beside its peers (ARGS=-h for more)
	go build -C bench -o ../bin/ ./...
	@bin/bench $(ARGS)

drill: servers ## Check exactly-once under injected faults (ARGS=-h for more)
	go run ./internal/rigs/drill/cmd/drill $(ARGS)

IMAGE ?= grantworker:local

# A --build-arg without a value takes the variable of that name, if it is set.
image: ## Build the container image, named IMAGE
	docker build --file deploy/Dockerfile --tag '$(IMAGE)' --build-arg VERSION='$(VERSION)' \
		--build-arg GO_IMAGE --build-arg BASE_IMAGE --build-arg GOPROXY .

check-deploy: ## Check the manifests, the Compose file and the alerts
	deploy/check.sh

dist: ## Build release archives and their checksums into dist/
	scripts/dist.sh '$(VERSION)' '$(LDFLAGS)'

$(GOLANGCI):
	GOBIN='$(@D)' $(IDLE) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
