// Package soak runs leader-elected controllers on real API servers, through seeded
// churn and faults. It needs the build tag soak:
//
//	make soak
//	make soak SOAKFLAGS='-duration=20m -seed=7'
//
// One test has two replicas of the replicator example. In each round a user changes
// the cluster while one to three things go wrong. Then all is healed, the user stops,
// and the cluster must come to equal the desired state: checked only at the end, a
// lost event would be hidden by the next change. Finally the replicas must hold no
// more goroutines or heap than after the first round.
//
// The other has a controller that gives each short-lived parent one child, with a
// generated name. Two replicas with late watches take the Lease from each other, and
// must never make a second child. A third never leads, and its heap may grow only by
// what it keeps for the last 10 minutes' deletes.
//
// The seed fixes the server's mode, the changes and the faults, but not their
// timing. The round in progress when the duration ends is finished.
package soak
