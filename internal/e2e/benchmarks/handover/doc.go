// Package handover measures what it costs a new leader to list again, on a real API
// server. It has only a benchmark:
//
//	go test -run '^$' -bench . -benchtime 5x -timeout 20m ./benchmarks/handover -pods 10000
package handover
