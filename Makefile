# Copies of the same source in different folders then share one build cache.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

MODULES := . hack/tools examples/checksum examples/checksum/conformance examples/operator test/internal/operatorprobe
WORKFLOWS := $(wildcard .github/workflows/*.yml examples/*/.github/workflows/*.yml)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
FUZZTIME ?= 20s
ROUNDS ?= 10
SEED ?= 0
SCHEDULES ?= 250000

# test-long has these packages, but for the fleets' tests whose names begin with TestCore.
LONG := ./hack/upstream ./test/adoption ./test/conformance ./test/fleet
SIMULATIONS := ./test/simulation/statefulset ./test/simulation/deployment ./test/simulation/fence ./test/simulation/operator

.DEFAULT_GOAL := help
.PHONY: help build install release demo test test-unit test-long conformance downstream simulate fuzz bench upstream vet lint api

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/everyshard
	go build -o bin/everyshard ./cmd/everyshard

install: ## Install everyshard in Go's bin folder
	go install ./cmd/everyshard

release: ## Build everyshard for each of PLATFORMS, into out/release
	rm -rf out/release
	for platform in $(PLATFORMS); do \
		export CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/}; \
		go build -ldflags=-s -o out/release/everyshard-$$GOOS-$$GOARCH$$(go env GOEXE) ./cmd/everyshard || exit; \
	done
	cd out/release && shasum -a 256 everyshard-* > SHA256SUMS

demo: ## Run 8 buckets on 4 replicas, stock and then patched, on a real control plane
	go run ./test/demo

# One package at a time, since several start control planes. -count=1, since the
# test cache cannot see the programs that they build.
test: test-unit ## Run test-unit, and then the commands and the core fleets on a real API server
	@echo go test -p 1 -count=1 ./..., without the long packages
	@go test -p 1 -count=1 $(filter-out $(shell go list $(LONG) $(SIMULATIONS)),$(shell go list ./...))
	go test -count=1 ./test/fleet -run '^TestCore'
	go -C hack/tools test ./...

test-unit: ## Run the tests that need no server, under the race detector
	go test -race -short ./...

test-long: ## Run the rest: the other fleets, the last release, upstream's tests, the mutants, and schedules from SEED on
	go test -p 1 -count=1 -timeout 40m $(LONG) -skip '^TestCore'
	go test -p 1 -count=1 -timeout 40m $(SIMULATIONS) -seed $(SEED)

conformance: ## Print the matrix of requirements for the patch route, the library route and stock
	go -C test/conformance test -count=1 -timeout 20m -run '^TestMatrix$$'

# The first command fetches the servers, since the second has no network.
downstream: ## Run your builds of Argo CD and Tekton, as docs/conformance.md says
	go test -count=1 ./test/conformance/controlplane
	go test -exec '$(CURDIR)/hack/loopback' -p 1 -count=1 -timeout 3h -v ./test/downstream/... -parallel 4 -rounds $(ROUNDS)

bench: ## Reproduce the figures in docs/figures.md, and draw docs/timeline.svg
	hack/bench

simulate: ## Play SCHEDULES simulated schedules of each state machine, from SEED on
	go test -count=1 -timeout 0 -p 1 -v -run '^TestSchedules$$' $(SIMULATIONS) -seed $(SEED) -schedules $(SCHEDULES) -failures 10

fuzz: ## Run each fuzz target for FUZZTIME
	go test -list '^Fuzz' ./... | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | \
		while read -r package name; do go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x "$$package" || exit; done

upstream: ## Write the series for knative/pkg to out/upstream
	go run ./hack/upstream -o out/upstream

vet: ## Type-check every module
	for module in $(MODULES); do go -C $$module vet ./... || exit; done

lint: bin/golangci-lint bin/actionlint ## Run golangci-lint on every module, and actionlint
	for module in $(MODULES); do (cd $$module && '$(CURDIR)/bin/golangci-lint' run --config '$(CURDIR)/.golangci.yml' ./...) || exit; done
	bin/actionlint $(WORKFLOWS)

api: ## Check the public packages for incompatible changes
	hack/apicheck

# Each linter is pinned in a module of its own, so that neither raises the other's requirements.
bin/golangci-lint: hack/golangci-lint/go.mod
	go -C hack/golangci-lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint

bin/actionlint: hack/actionlint/go.mod
	go -C hack/actionlint build -o ../../$@ github.com/rhysd/actionlint/cmd/actionlint
