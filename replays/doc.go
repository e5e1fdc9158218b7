// Package replays holds recorded Temporal histories, and the test that replays
// them against today's workflow code. A change that fails it would break runs
// that are open during an upgrade.
package replays
