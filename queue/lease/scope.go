package lease

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
)

// The holder notes its Config.Scope and its identity in these annotations. Another library's elector leaves
// the annotations on the Lease when it takes over, so the scope counts only while the noted identity is the
// holder's.
const (
	scopeAnnotation  = "reconq.github.io/scope"
	holderAnnotation = "reconq.github.io/scope-of"
)

// clashLimit is how long a standby's scope may differ from the holder's. It outlasts a rollout that
// changes the scope, whose default deadline is 10 minutes.
const clashLimit = 15 * time.Minute

// noteScope puts this replica's scope on a Lease that it is about to hold.
func (c Config) noteScope(lease *coordinationv1.Lease) {
	if c.Scope == "" {
		delete(lease.Annotations, scopeAnnotation)
		delete(lease.Annotations, holderAnnotation)
		return
	}
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, scopeAnnotation, c.Scope)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, holderAnnotation, c.Identity)
}

// scope returns the holder's scope, or "" if it has noted none.
func (s *sighting) scope() string {
	if s.holder() == "" || s.lease.Annotations[holderAnnotation] != s.holder() {
		return ""
	}
	return s.lease.Annotations[scopeAnnotation]
}

// checkScope logs an error when it first finds that the holder's scope is not this replica's, and
// returns that error once this has lasted for the limit.
func (s *standby) checkScope(ctx context.Context) error {
	l := s.leader
	ours, theirs := l.config.Scope, l.lock.seen.scope()
	if ours == "" || theirs == "" || ours == theirs {
		s.clashBegan = time.Time{}
		return nil
	}
	err := fmt.Errorf("lease %s: its holder %.300q serves %.300q, so nobody serves this replica's %.300q: "+
		"give each deployment a Lease of its own, with -leader-elect-id or lease.Config.Name", l.Lease(), l.lock.seen.holder(), theirs, ours)
	if s.clashBegan.IsZero() {
		s.clashBegan = time.Now()
		klog.FromContext(ctx).Error(err, "Two deployments share a Lease, unless this is a rollout", "givingUpIn", clashLimit)
	}
	if time.Since(s.clashBegan) < clashLimit {
		return nil
	}
	return err
}
