package lease

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

// A sighting is the Lease as this replica last saw it. The times in the Lease come
// from other clocks, so they are only compared for a change.
type sighting struct {
	lease *coordinationv1.Lease // It is nil if there was no Lease.
	since time.Time             // It is when this state was first seen.

	// existed says that there has been a Lease, and so perhaps a leader.
	existed bool
	// duration is the LeaseDuration in the last Lease that was seen.
	duration time.Duration
}

// note records a Lease that the server has just shown, or with nil that it has none.
func (s *sighting) note(lease *coordinationv1.Lease) {
	if s.since.IsZero() || !sameState(s.lease, lease) {
		s.since = time.Now()
	}
	s.lease = lease
	if lease != nil {
		s.existed = true
		s.duration = time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	}
}

// noteUnseen records that there is a Lease which this replica has yet to read.
func (s *sighting) noteUnseen() {
	s.existed = true
	s.since = time.Time{}
}

// sameState ignores labels and annotations, or a tool that keeps changing them would
// keep a dead leader's Lease alive.
func sameState(a, b *coordinationv1.Lease) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.UID == b.UID && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}

// holder returns the identity that the Lease names, if any.
func (s *sighting) holder() string {
	if s.lease == nil {
		return ""
	}
	return ptr.Deref(s.lease.Spec.HolderIdentity, "")
}

// freeAt returns the time from which no holder can be at work, if nothing changes.
func (s *sighting) freeAt(ownDuration time.Duration) time.Time {
	switch {
	case s.lease == nil && s.existed:
		// Anyone may have renewed or claimed it between the last look and the deletion.
		return s.since.Add(max(s.duration, ownDuration))
	case s.holder() == "":
		return s.since
	default:
		return s.since.Add(s.duration)
	}
}
