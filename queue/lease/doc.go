// Package lease runs a controller in one of its replicas at a time, chosen by a
// Kubernetes Lease.
//
//	leader, err := lease.NewLeader(cfg, lease.Config{Name: "signer"}, q)
//	if err != nil {
//		return err
//	}
//	return client.Run(ctx, leader)
//
// Every replica fills its caches and collects keys. The one that is elected brings
// its caches up to date, so that they show all that the last leader wrote, and then
// starts its runners. The replicas need the rights to get, create and update the
// Lease, and [Leader.Ready] reports one that is refused. The Lease is stored as
// client-go's leaderelection package stores it, so the two can share one.
//
// # Faulty replicas give way
//
// The times here are for the default [Config]. After a lost term, a claim that may have
// landed unanswered, or a failure to bring its caches up to date, a replica writes nothing
// to the Lease for two LeaseDurations (30s), except to release it. For eight (2 minutes), it
// leaves a free or expired Lease to others for three RetryPeriods (6s) before it claims it.
//
// While one replica is healthy, somebody leads within 21s for each replica: 42s with two,
// and 63s with three. A replica is healthy if its requests have been answered within 100ms
// since it started, or for the last 140s. A replica that is started during the wait counts
// as one more, and so does a deletion of the Lease. The winner's lists take their own time.
//
// A property test asserts that bound, and that no two replicas work at once outside the
// cases below. It runs two to four replicas on virtual time, through delays, lost replies,
// late writes, partitions, deleted Leases and stops:
//
//	go test ./queue/lease -run UnderRandomFaults -terms 10000 -v
//
// # A Lease is not a fence
//
// The API server does not check the Lease when it takes a write. So the clock is
// checked before each run of a queue, and before each write that the informer
// package makes with the run's context: a leader that wakes from a pause past its
// deadline starts neither. Two replicas can still act at once if:
//
//   - a request that was sent during a term lands after it;
//   - work goes on for over 3s after its cancellation, or wakes from a pause and acts
//     without the run's context or outside the cluster;
//   - the leader's clock stops or runs slow, as it can in a suspended machine;
//   - someone edits the Lease's holder or duration, or restores an older Lease;
//   - someone deletes the Lease, and a replica that has not seen it creates another.
//     The old leader stops at its next renewal, or within 12s if it is cut off.
//     client-go's elector replaces a deleted Lease at once, even one that it has seen;
//   - they have the same identity.
//
// Keep reconciles idempotent and their writes conditional, as the informer
// package's Modify is.
package lease
