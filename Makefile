export CGO_ENABLED := 0
PKGS ?= ./...

.PHONY: build test lint generate

build:
	go build -o bin/ ./cmd/bobbin
	go build -o bin/examples/ ./cmd/examples/...

test:
	go test $(PKGS)

lint:
	go vet $(PKGS)
	go tool -modfile=internal/tools/lint/go.mod golangci-lint run --allow-serial-runners $(PKGS)

generate:
	go tool -modfile=internal/tools/buf/go.mod buf generate
