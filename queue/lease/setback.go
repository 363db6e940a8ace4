package lease

import "time"

// These are counted in LeaseDurations.
const (
	silentFor   = 2 // After a setback, a replica writes nothing for this long.
	givesWayFor = 8 // For this long, it lets other replicas claim first,
	headStart   = 1 // by this much.
)

// A setback is the last time that this replica lost a term, sent a claim that was not
// answered, or won and could not refresh its caches. The zero value means never.
//
// A replica whose writes land but are answered too late keeps the Lease fresh without
// ever leading. Its silence lets the Lease expire. Silence alone is not enough, since
// two such replicas can take turns, so each also gives the others a head start.
type setback struct{ at time.Time }

// recent reports whether the replica still gives way to others.
func (s setback) recent(leaseDuration time.Duration) bool {
	return !s.at.IsZero() && time.Since(s.at)/givesWayFor < leaseDuration
}

// silentUntil returns the time before which the replica writes nothing.
func (s setback) silentUntil(leaseDuration time.Duration) time.Time {
	return s.at.Add(silentFor * leaseDuration)
}

// claimAt returns when a replica with a recent setback may claim a Lease that is free
// for others from freeAt.
func (s setback) claimAt(freeAt time.Time, leaseDuration time.Duration) time.Time {
	at := freeAt.Add(headStart * leaseDuration)
	if silence := s.silentUntil(leaseDuration); silence.After(at) {
		return silence
	}
	return at
}
