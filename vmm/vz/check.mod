// For `go vet -modfile=check.mod` alone: vz is replaced by its declarations.
module github.com/fend-dev/fend/vmm/vz

go 1.26.0

require (
	github.com/Code-Hex/vz/v3 v3.7.1
	github.com/fend-dev/fend v0.0.0
)

replace github.com/Code-Hex/vz/v3 => ./declarations

replace github.com/fend-dev/fend => ../..
