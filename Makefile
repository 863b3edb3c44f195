export CGO_ENABLED := 0
PKGS ?= ./...
LINT := go tool -modfile=internal/tools/lint/go.mod golangci-lint
# gRPC's tracing page keeps the linker from dropping unused methods, a fifth of each binary.
LEAN := -tags grpcnotrace

.PHONY: build demo test test-race test-metrics test-soak test-chaos test-endurance test-cgroups-v2 test-s3 test-hdfs test-duckdb lint cross generate clean

build: ## bin/bobbin and bin/examples/*
	go build $(LEAN) -o bin/ ./cmd/bobbin
	go build $(LEAN) -o bin/examples/ ./cmd/examples/...

demo: build ## Count the words of Go's own sources on a throwaway cluster
	@sh cmd/examples/demo.sh bin "$$(go env GOROOT)/src"

test: ## Everything that needs Go alone
	go test -timeout 20m $(PKGS)

test-race: ## The unit tests under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -short -timeout 20m $$(go list $(PKGS) | grep -v /internal/e2e)

test-metrics: ## The metrics, the scrape config and the alert rules against promtool, which must be in PATH
	promtool test rules internal/monitoring/testdata/alerts_test.yml
	go test -count=1 -tags promtool -run Promtool ./internal/e2e

test-soak: ## Five minutes of submits on a slow disk, with no change of leader; load the machine meanwhile
	go test -count=1 -tags soak -run Soak -v -timeout 10m ./resourcemanager

CHAOS ?= -duration 1m
test-chaos: ## Jobs on real daemons amid faults; needs root, iproute2 and nftables. CHAOS='-duration 30m -spark' adds Spark
	$(if $(filter -spark,$(CHAOS)),internal/compat/clients/install.sh spark)
	go test -count=1 -tags chaos -v -timeout 0 -run Chaos ./internal/chaos $(CHAOS)

.PHONY: test-scenarios
test-scenarios: ## A wrong clock, a silent leader and a long outage, each at the worst moment; needs the same
	go test -count=1 -tags chaos -v -run Scenarios ./internal/chaos

.PHONY: test-overload
test-overload: ## Every limit, with those that take an idle machine to reach
	go test -count=1 -tags soak -v -run Overload ./internal/e2e

test-endurance: ## 20,000 short applications, over which the daemons' use must level off; needs the same
	go test -count=1 -tags chaos -v -timeout 0 -run Endurance ./internal/chaos

test-cgroups-v2: ## The node manager on cgroups v2, and across a reboot, in a QEMU guest; needs qemu-system-x86, busybox-static and a kernel in /boot
	go test -count=1 -tags qemu -run InAGuest -v -timeout 30m ./internal/e2e/nodes

# The programs that the next three test against are installed here once.
TOOLS ?= $(CURDIR)/bin/tools
CONDA := micromamba create -q -y --override-channels -c conda-forge

test-s3: $(TOOLS)/seaweedfs ## s3:// against SeaweedFS; needs micromamba
	BOBBIN_TEST_WEED=$</bin/weed go test -count=1 -timeout 10m -tags s3 -run SeaweedFS ./internal/storage/s3 ./internal/e2e/nodes

test-hdfs: $(TOOLS)/hadoop ## hdfs:// against a real HDFS; needs Maven and a JDK
	BOBBIN_TEST_HADOOP_JARS=$< go test -count=1 -timeout 10m -tags hdfs -run HDFS ./internal/storage/hdfs ./internal/e2e/nodes

test-duckdb: $(TOOLS)/duckdb ## Parquet, CSV and JSON Lines to and from DuckDB; needs micromamba
	BOBBIN_TEST_DUCKDB=$</bin/duckdb go test -count=1 -tags duckdb -run DuckDB ./appmaster/dataset/parquet

$(TOOLS)/seaweedfs:
	$(CONDA) -p $@ seaweedfs=4.18

$(TOOLS)/duckdb:
	$(CONDA) -p $@ duckdb-cli=1.5.1

$(TOOLS)/hadoop: internal/storage/hdfs/testdata/pom.xml
	rm -rf $@ $@.partial
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$@.partial
	mv $@.partial $@

lint:
	go vet $(PKGS)
	$(LINT) run --allow-serial-runners $(PKGS)

cross: ## The client and local mode compile for macOS
	GOOS=darwin GOARCH=arm64 go build ./cmd/bobbin ./cmd/examples/...

generate: ## The code for the .proto files, and the tables of docs/configuration.md
	go tool -modfile=internal/tools/buf/go.mod buf generate
	go test ./cmd/bobbin -run Reference -update

clean:
	rm -rf bin dist

.PHONY: test-compat test-compat-spark
COMPAT := go test -count=1 -v -tags compat -exec $(CURDIR)/internal/compat/isolate.sh ./internal/compat
test-compat: ## The real Spark, Flink and YARN clients, and a real YARN to compare with; see docs/from-yarn.md
	internal/compat/clients/install.sh spark flink yarn rest
	$(COMPAT) -timeout 40m

test-compat-spark: ## Its Spark cases alone; needs micromamba, a JDK and iproute2
	internal/compat/clients/install.sh spark
	$(COMPAT) -timeout 20m -run '^TestSpark'

.PHONY: test-browser test-slurm
test-browser: ## The web UI in a headless Chromium, which must be in PATH
	go test -count=1 -tags browser -run Browser ./internal/e2e

test-slurm: ## slurm:// on a real Slurm, from Debian's packages
	go test -count=1 -tags slurm -run Slurm ./appmaster/conformance ./internal/e2e

.PHONY: bench
BENCH_DATA ?= /tmp/bobbin-bench-data
bench: build ## Bobbin beside its peers, on an idle machine; ROWS= picks some, and RUNS= repeats each
	go build $(LEAN) -o bin/ ./cmd/bench ./cmd/bench/jobs
	$(if $(filter hadoop,$(or $(ROWS),hadoop)),-internal/compat/clients/install.sh yarn)
	mkdir -p $(BENCH_DATA)
	bin/bench --beside --data $(BENCH_DATA) --runs $(or $(RUNS),3) --patience 45s $(ROWS)

.PHONY: dist test-deploy test-units-v2 test-install
# The tag of this commit, or else a version that sorts by the commit's time and before any release.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --exact-match 2>/dev/null)),0.0.0-$(or $(shell TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd.g%h 2>/dev/null),devel))
ARCHES ?= amd64 arm64
dist: ## dist/: a .tar.gz and a .deb for each of ARCHES
	rm -rf dist
	internal/packaging/dist.sh dist $(VERSION) $(ARCHES)

test-deploy test-units-v2 test-install: ARCHES = $(shell go env GOARCH)
test-deploy: dist ## docs/deploying.md on hosts in namespaces, watched by Prometheus; needs root, systemd, iproute2, curl, and sshd, prometheus and promtool in PATH
	go test -count=1 -tags packaged -timeout 20m -run Deploy ./internal/packaging

test-units-v2: dist ## The units on cgroups v2, in a QEMU guest; needs systemd, and what test-cgroups-v2 does
	timeout 10m internal/packaging/testdata/guest.sh dist/*.deb

test-install: dist ## A first job, from the .deb and from a clone; needs root, systemd and git
	go test -count=1 -tags packaged -timeout 20m -run Install ./internal/packaging
