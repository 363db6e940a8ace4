package lease_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (e *election) startWithScope(identity, scope string) *replica {
	e.config.Scope = scope
	return e.start(identity)
}

func TestAStandbyWithAnotherScopeStaysReadyUntilItGivesUp(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		e.startWithScope("a", "shop")
		b := e.startWithScope("b", "bank")
		sleep(14 * time.Minute)
		if err := b.Ready(); err != nil || len(b.done) > 0 {
			t.Fatalf("after 14 minutes, Ready is %v, and Run has returned %d times", err, len(b.done))
		}
		if err := await(t, b.done); !strings.Contains(fmt.Sprint(err), `"a" serves "shop", so nobody serves this replica's "bank"`) {
			t.Errorf("Run = %v", err)
		}
		e.wantHolder("a")
	})
}

func TestARolloutMayChangeTheScope(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		old := e.startWithScope("old", "shop")
		first, second := e.startWithScope("first", "bank"), e.startWithScope("second", "bank")
		sleep(10 * time.Minute)
		old.stop()
		sleep(time.Hour)
		if len(first.done)+len(second.done) > 0 || first.IsLeader() == second.IsLeader() {
			t.Errorf("the new replicas have ended %d and %d times, and lead: %v and %v", len(first.done), len(second.done), first.IsLeader(), second.IsLeader())
		}
	})
}

func TestTheScopeOfAnEarlierHolderDoesNotCount(t *testing.T) {
	elect(t, func(t *testing.T, e *election) {
		a := e.startWithScope("a", "shop")
		a.stop()
		a.awaitStop()
		l := e.lease() // An elector that knows no scope takes over, and leaves the annotations as they are.
		l.Spec.HolderIdentity, l.Spec.LeaseDurationSeconds = new("older release"), new(int32(3600))
		if _, err := e.leases.Update(t.Context(), l, metav1.UpdateOptions{}); err != nil || len(l.Annotations) == 0 {
			t.Fatalf("got %v and the annotations %v", err, l.Annotations)
		}
		b := e.startWithScope("b", "bank")
		if sleep(20 * time.Minute); len(b.done) > 0 {
			t.Errorf("the standby has given up: %v", <-b.done)
		}
	})
}
