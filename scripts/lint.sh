#!/usr/bin/env bash
# Lints the given packages as Linux sees them, then the files only macOS sees.
set -euo pipefail
cd "$(dirname "$0")/.."

linter=$(scripts/golangci-lint.sh)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The flags of `make build`, so that both use the same compiled packages.
export CGO_ENABLED=0
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS

# files OS PACKAGE... lists the Go files that OS compiles, from the root.
files() {
	local os=$1
	shift
	# shellcheck disable=SC2016 # a Go template
	GOOS=$os go list -e -f '{{$dir := slice .ImportPath (len .Module.Path)}}
		{{- range .GoFiles}}.{{$dir}}/{{.}}{{"\n"}}{{end}}
		{{- range .TestGoFiles}}.{{$dir}}/{{.}}{{"\n"}}{{end}}
		{{- range .XTestGoFiles}}.{{$dir}}/{{.}}{{"\n"}}{{end}}' "$@" | sort
}

status=0
GOOS=linux "$linter" run "$@" || status=$?

files linux "$@" >"$work/linux"
files darwin "$@" | comm -13 "$work/linux" - >"$work/darwin"
if [ -s "$work/darwin" ]; then
	# A shared file is judged once, above: what only Linux calls would look unused
	# here. A patch is the linter's one way to report on chosen files alone.
	while read -r file; do
		printf -- '--- /dev/null\n+++ b/%s\n@@ -0,0 +1 @@\n+\n' "${file#./}"
	done <"$work/darwin" >"$work/patch"
	packages=$(sed 's|/[^/]*$||' "$work/darwin" | sort -u)
	# shellcheck disable=SC2086 # one word a package
	GOOS=darwin GOARCH=arm64 "$linter" run --new-from-patch "$work/patch" --whole-files $packages || status=$?
fi
exit "$status"
