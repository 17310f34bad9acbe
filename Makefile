# `make` builds dist/gpusql, dist/gpusql-exporter and dist/libgpusql.so.
# To cross-build: make GOARCH=arm64 CC=aarch64-linux-gnu-gcc OUT=dist/arm64

OUT ?= dist
PREFIX ?= /usr/local
CFLAGS ?= -O2
GOARCH ?= $(shell go env GOARCH)
VERSION := $(shell sed -n 's/^const Number = "\(.*\)"/\1/p' internal/version/version.go)
export CC GOARCH CGO_ENABLED = 1

GO_BUILD = go build -trimpath -ldflags='-s -w'
EXTENSION_SOURCES = vtab/module.c vtab/reading.c vtab/register.c $(wildcard vtab/ext/*.c)
SQLITE_HEADERS = $(shell go mod download github.com/mattn/go-sqlite3 && go list -m -f '{{.Dir}}' github.com/mattn/go-sqlite3)

.PHONY: all programs

all: programs $(OUT)/libgpusql.so

programs:
	$(GO_BUILD) -o $(OUT)/ ./cmd/...

# nodelete: SQLite may unload an extension before it calls the last destructor in it.
$(OUT)/libgpusql.so: $(EXTENSION_SOURCES) $(wildcard vtab/*.h vtab/ext/*.h internal/sqlite/*.h) go.mod
	mkdir -p $(OUT)
	$(CC) $(CFLAGS) -std=gnu11 -Wall -Wextra -fPIC -shared -fvisibility=hidden -D_GNU_SOURCE -DGPUSQL_EXTENSION \
		-isystem '$(SQLITE_HEADERS)' -o $@ $(EXTENSION_SOURCES) -Wl,-z,nodelete -Wl,-Bsymbolic -ldl -lpthread $(LDFLAGS)

# For a GPU machine without Go: copy the checkout with build/gpu in it, and there run
#   TEST_DIST=$PWD/build/gpu build/gpu/hardware.test -test.v
#   TEST_DIST=$PWD/build/gpu build/gpu/bench.test -test.bench GPU -test.benchtime 1x
gpu-kit:
	$(MAKE) OUT=build/gpu build/gpu/libgpusql.so
	$(GO_BUILD) -o build/gpu/ ./cmd/gpusql ./testdata/empty
	go test -c -ldflags='-s -w' -o build/gpu/ ./internal/hardware ./internal/bench
