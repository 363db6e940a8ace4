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
// # A Lease is not a fence
//
// The API server does not check the Lease when it takes a write. So the clock is
// checked before each run of a queue, and before each write that the informer
// package makes with the run's context: a leader that wakes from a pause past its
// deadline starts neither. Two replicas can still act at once if:
//
//   - a request that was sent during a term lands after it;
//   - work ignores its cancelled context, or wakes from a pause and acts by other means;
//   - the leader's clock stops, as it can in a suspended machine;
//   - someone edits the Lease, or deletes it and a replica that has not seen it
//     creates another;
//   - they have the same identity.
//
// Keep reconciles idempotent and their writes conditional, as the informer
// package's Modify is.
package lease
