// Package interop tests Plait inside other systems: as a library on a real
// Temporal server, behind TLS, and with telemetry collectors.
//
// Those tests need only Go. The rest are behind the interop build tag, and need
// the Temporal CLI, Node.js with npm, docker-compose, PostgreSQL, SeaweedFS, Chromium, the Python
// packages of testdata/python/requirements.txt on PATH, and the last release's
// binary in PLAIT_RELEASED:
//
//	go test -tags interop -timeout 30m ./testsuite/interop
package interop
