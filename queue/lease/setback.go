package lease

import "time"

const (
	// After a setback a replica writes nothing for this many LeaseDurations.
	silentFor = 2
	// For this many LeaseDurations it lets other replicas claim first.
	givesWayFor = 8
	// Their head start, in RetryPeriods, exceeds the longest wait between two looks.
	headStart = 3
)

// A setback is the last time that this replica lost a term, sent a claim that was not
// answered, or won and could not refresh its caches. The zero value means never.
//
// A replica whose writes land but are answered too late keeps the Lease fresh without
// ever leading. Its silence lets the Lease expire. Silence alone is not enough, since
// two such replicas can take turns, so each also gives the others a head start.
type setback struct{ at time.Time }

// recent reports whether the replica still gives way to others.
func (s setback) recent(c Config) bool {
	return !s.at.IsZero() && time.Since(s.at)/givesWayFor < c.LeaseDuration
}

// silentUntil returns the time before which the replica writes nothing.
func (s setback) silentUntil(c Config) time.Time {
	return s.at.Add(silentFor * c.LeaseDuration)
}

// claimAt returns when a replica with a recent setback may claim a Lease that is free
// for others from freeAt.
func (s setback) claimAt(c Config, freeAt time.Time) time.Time {
	at := freeAt.Add(headStart * c.RetryPeriod)
	if silence := s.silentUntil(c); silence.After(at) {
		return silence
	}
	return at
}
