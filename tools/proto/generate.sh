#!/bin/sh
# Regenerates the Go code of the gRPC services. Needs protoc.
set -eu
cd "$(dirname "$0")/../.."
plugins=$(mktemp -d)
trap 'rm -rf "$plugins"' EXIT
GOBIN=$plugins go -C tools/proto install tool
PATH=$plugins:$PATH protoc -I . \
	--go_out=. --go_opt=paths=source_relative \
	--go-grpc_out=. --go-grpc_opt=paths=source_relative \
	api/*.proto api/guest/control/*.proto
