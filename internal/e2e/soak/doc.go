// Package soak runs two leader-elected replicas of the replicator example on a
// real API server, through seeded churn and faults. It needs the build tag soak:
//
//	make soak
//	make soak SOAKFLAGS='-duration=20m -seed=7'
//
// In each round a user changes the cluster while one to three things go wrong.
// Then all is healed, the user stops, and the cluster must come to equal the
// desired state: checked only at the end, a lost event would be hidden by the next
// change. Finally the replicas must hold no more goroutines or heap than after the
// first round.
//
// The seed fixes the server's mode, the changes and the faults, but not their
// timing. The round in progress when the duration ends is finished.
package soak
