// Package bench holds Plait's benchmarks. Every model in them is scripted, so
// they measure scheduling and durability, not the quality of answers.
package bench
