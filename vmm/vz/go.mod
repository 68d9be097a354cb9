module github.com/fend-dev/fend/vmm/vz

go 1.26.0

require (
	github.com/Code-Hex/vz/v3 v3.7.1
	github.com/fend-dev/fend v0.0.0
)

require (
	github.com/Code-Hex/go-infinity-channel v1.0.0 // indirect
	golang.org/x/mod v0.22.0 // indirect
)

replace github.com/fend-dev/fend => ../..
