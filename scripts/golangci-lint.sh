#!/usr/bin/env bash
# Prints the path of the golangci-lint that tools/lint pins, building it first
# if need be. The build takes minutes, so it is kept outside the checkout, where
# every clone finds it.
set -euo pipefail
cd "$(dirname "$0")/../tools/lint"

module=github.com/golangci/golangci-lint/v2
version=$(awk -v module="$module" '$1 == module { print $2 }' go.mod)
# The linter understands only the Go that compiled it.
program=${XDG_CACHE_HOME:-$HOME/.cache}/fend-dev/golangci-lint-$version-$(go env GOVERSION)

if [ ! -x "$program" ]; then
	echo "building golangci-lint $version, once" >&2
	mkdir -p "$(dirname "$program")"
	trap 'rm -f "$program.$$"' EXIT
	CGO_ENABLED=0 GOOS='' GOARCH='' go build -trimpath -ldflags '-s -w' -o "$program.$$" "$module/cmd/golangci-lint"
	mv -f "$program.$$" "$program"
fi
echo "$program"
