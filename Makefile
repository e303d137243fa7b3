# Copies of the same source in different folders then share one build cache.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# Every module with Go code in it.
MODULES := $(patsubst %/go.mod,%,./go.mod $(shell find examples -name go.mod))
LINT := $(CURDIR)/bin/golangci-lint
FUZZTIME ?= 20s

.DEFAULT_GOAL := help
.PHONY: help build install demo test test-unit test-full conformance simulate fuzz bench upstream vet lint api

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/everyshard
	go build -o bin/everyshard ./cmd/everyshard

install: ## Install everyshard in Go's bin folder
	go install ./cmd/everyshard

demo: ## Run 8 buckets on 4 replicas, stock and then patched, on a real control plane
	go run ./hack/demo

test: test-unit test-full ## Run every test

test-unit: ## Run the tests that need no server, under the race detector
	go test -race -short ./...

# One package at a time, since several start control planes. -count=1, since the
# test cache cannot see the programs that they build.
test-full: ## Run the real-server tests, the simulation and upstream's tests
	for module in $(MODULES); do go -C $$module test -p 1 -count=1 -timeout 40m ./... || exit; done

simulate: ## Play a million simulated schedules
	go test -count=1 -timeout 0 -v -run '^TestSchedules$$' ./internal/simulation -schedules 1000000

fuzz: ## Run each fuzz target for FUZZTIME
	go test -list '^Fuzz' ./... | awk '/^Fuzz/ { names[n++] = $$1 } /^ok/ { while (n) print $$2, names[--n] }' | \
		while read -r package name; do go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) "$$package" || exit; done

upstream: ## Write the series for knative/pkg to out/upstream
	go run ./hack/upstream -o out/upstream

vet: ## Type-check every module
	for module in $(MODULES); do go -C $$module vet ./... || exit; done

lint: $(LINT) ## Run golangci-lint on every module
	for module in $(MODULES); do (cd $$module && $(LINT) run --config $(CURDIR)/.golangci.yml ./...) || exit; done

$(LINT): hack/lint/go.mod
	go -C hack/lint build -o $@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
