package api

import "google.golang.org/grpc/status"

// FailureOf returns what the helper attached to the error of a call, or nil if
// the error did not come from the helper, as when the connection was lost.
func FailureOf(err error) *Failure {
	for _, detail := range status.Convert(err).Details() {
		if failure, ok := detail.(*Failure); ok {
			return failure
		}
	}
	return nil
}
