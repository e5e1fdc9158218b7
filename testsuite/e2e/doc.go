// Package e2e tests the plait binary from outside, with real processes and a
// real Temporal server. It has only tests, and they need only Go.
//
//	go test ./testsuite/e2e                                          # everything
//	go test ./testsuite/e2e -run Soak -v -faults 1000 -timeout 1h    # the long soak
//	go test ./testsuite/e2e -run TestScenarios -capture all          # fill in replays/
//
// The binary is built first, unless PLAIT_BINARY holds the absolute path of one.
package e2e
