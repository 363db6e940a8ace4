# demo and test need only Go, make and a C compiler. The other targets install
# what they need into .tools.

GOLANGCI_LINT_VERSION := 2.12.2
KUBERNETES_VERSION    := 1.34.3
SETUP_ENVTEST_VERSION := v0.25.3
APIDIFF_VERSION       := v0.0.0-20260410095643-746e56fc9e2f

TOOLS   := $(CURDIR)/.tools
BRIDGE  := informer/bridge
CEL     := informer/informertest/cel
E2E     := internal/e2e
MODULES := . $(BRIDGE) $(CEL) $(E2E)
LIBRARY  = $(shell go list ./...)

BASE               ?= b62adb92835f0c56a5bce987c0d0b1619aafc98c
EXAMPLE            ?= csrsigner
FUZZTIME           ?= 30s
GOLANGCI_LINT      ?= $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)/bin/golangci-lint
KUBEBUILDER_ASSETS ?= $(TOOLS)/kubernetes-$(KUBERNETES_VERSION)/bin
RECONQ_ETCD        ?= $(TOOLS)/etcd/etcd
SERVERS            := $(KUBEBUILDER_ASSETS)/kube-apiserver $(RECONQ_ETCD)
export KUBEBUILDER_ASSETS RECONQ_ETCD

APIDIFF    := $(TOOLS)/apidiff-$(APIDIFF_VERSION)/apidiff
MICROMAMBA := $(shell command -v micromamba)
CONDA      := $(MICROMAMBA) create --yes --quiet --override-channels --channel conda-forge --prefix

# Most of a first run goes into compiling client-go, so each version of it is compiled in one way:
# the oldest with the race detector, also for lint and for the examples that e2e runs, and the
# newest without. Tests skip vet, which lint runs in full. Measurements keep the default GOGC.
test latest lint e2e $(TOOLS)/etcd/etcd: export GOGC ?= 400
# By default, a program that has the race detector sleeps for a second before it exits.
test e2e: export GORACE ?= atexit_sleep_ms=0

.PHONY: help demo tools test latest lint e2e bench soak upgrade fuzz apidiff

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "%-8s %s\n", $$1, $$2 }' Makefile

demo: ## Run an example on an in-process server (EXAMPLE=csrsigner)
	go run ./examples/$(EXAMPLE) -demo

tools: $(GOLANGCI_LINT) $(SERVERS) ## Install the linter and the servers ahead of their first use

test: ## Run the unit tests under the race detector
	go test -vet=off -race -timeout=30m ./...
	go -C $(BRIDGE) test -vet=off -race -timeout=30m ./...
	go -C $(CEL) test -vet=off -race -timeout=30m ./...

# Each published module's go.mod names the oldest versions that it supports, and that of the
# e2e module the newest.
latest: ## Run the unit tests on the newest client-go and controller-runtime
	go -C $(E2E) test -vet=off $(LIBRARY) $(addprefix github.com/reconq/reconq/,$(BRIDGE) $(CEL))
	go -C $(E2E) test -vet=off -tags fieldsv1string github.com/reconq/reconq/internal/flat

lint: $(GOLANGCI_LINT) ## Build, vet and lint every module
	@set -ex; for module in $(MODULES); do \
		race=-race; test $$module != $(E2E) || race=; \
		go -C $$module build $$race ./...; \
		go -C $$module vet $$race -tags soak,upgrade ./...; \
		(cd $$module && GOFLAGS="$$(go env GOFLAGS) $$race" $(GOLANGCI_LINT) run ./...); \
	done

# One package at a time, because some measure time. Within a package, tests mostly wait for
# servers and timers, so four overlap even on two cores.
e2e: $(SERVERS) ## Run the tests on a real kube-apiserver and etcd (KUBERNETES_VERSION=1.34.3)
	RECONQ_RACE=1 go -C $(E2E) test -vet=off -count=1 -p=1 -parallel=4 -timeout=30m ./harness ./tests/...

bench: $(SERVERS) ## Measure against client-go and controller-runtime
	go -C $(E2E) run ./benchmarks/queuebench
	go -C $(E2E) run ./benchmarks/controllerbench
	go -C $(E2E) test -p=1 -timeout=30m -run='^$$' -bench=. -benchmem ./...

soak: $(SERVERS) ## Run controllers through churn and faults (SOAKFLAGS go to the test)
	go -C $(E2E) test -count=1 -timeout=0 -v -tags soak ./long/soak $(SOAKFLAGS)

upgrade: $(SERVERS) ## Run the programs of the release BASE on this code, and its replicas beside new ones
	go -C $(E2E) test -count=1 -timeout=30m -tags upgrade ./long/upgrade -base $(BASE)

fuzz: ## Run every fuzz target for FUZZTIME
	@set -e; for module in $(MODULES); do \
		for file in $$(go -C $$module list -f '{{range .TestGoFiles}}{{$$.Dir}}/{{.}} {{end}}{{range .XTestGoFiles}}{{$$.Dir}}/{{.}} {{end}}' ./...); do \
			for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$file); do \
				echo "$$target ($$file)"; \
				go -C $$(dirname $$file) test -run='^$$' -fuzz="^$$target$$" -fuzztime=$(FUZZTIME); \
			done; \
		done; \
	done

# A line of the report is "- ./package.Symbol: what changed". The changelog's first section must have
# `package.Symbol`, in backquotes, and a method as `package.Type.Method`. No user can compare
# an unexported type, so it does not matter if one stops being comparable.
apidiff: $(APIDIFF) ## Fail on incompatible API changes since BASE that CHANGELOG.md does not name
	@set -e; base=$$(mktemp -d); trap 'rm -rf "$$base"' EXIT; \
	git archive --output="$$base/source.tar" "$(BASE)"; \
	tar -C "$$base" -xf "$$base/source.tar"; \
	for dir in . $(BRIDGE) $(CEL); do \
		test -f "$$base/$$dir/go.mod" || continue; \
		module=$$(go -C $$dir list -m); \
		(cd "$$base/$$dir" && $(APIDIFF) -m -w "$$base/api" $$module); \
		(cd $$dir && $(APIDIFF) -m -incompatible "$$base/api" $$module); \
	done > "$$base/report"; \
	status=0; while read -r line; do \
		symbol=$$(echo "$$line" | sed -E 's/^- (package )?//; s/\[[^]]*\]//g; s/[:,] .*//; s|.*/||; s/[(*)]//g'); \
		case $$symbol in *.[[:lower:]]*) test "$${line##*: }" = "old is comparable, new is not" && continue;; esac; \
		awk '/^## /{n++} n==1' CHANGELOG.md | grep -qF "\`$$symbol\`" || { echo "$$line (CHANGELOG.md does not name \`$$symbol\`)"; status=1; }; \
	done < "$$base/report"; \
	test $$status = 0 && echo "CHANGELOG.md names every incompatible change since $(BASE)"

$(TOOLS)/golangci-lint-%/bin/golangci-lint:
ifdef MICROMAMBA
	$(CONDA) $(TOOLS)/golangci-lint-$* golangci-lint=$*
else
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*
endif

# setup-envtest has only some patch releases, so it is asked for the minor one.
$(TOOLS)/kubernetes-%/bin/kube-apiserver:
ifdef MICROMAMBA
	$(CONDA) $(TOOLS)/kubernetes-$* kubernetes-server=$* kubernetes-client=$* etcd
else
	mkdir -p $(dir $(@D))
	assets=$$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@$(SETUP_ENVTEST_VERSION) \
		use $(basename $*).x --bin-dir $(TOOLS)/envtest --print path) && ln -sfn "$$assets" $(@D)
endif

# The packaged etcd is too old for a server to stream lists from its watch cache.
$(TOOLS)/etcd/etcd: $(E2E)/etcd/go.mod
	go -C $(E2E)/etcd build -o $@ .
	@touch $@

$(TOOLS)/apidiff-%/apidiff:
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@$*
