package lease

import (
	"testing"
	"testing/synctest"
	"time"
)

// Nothing enforces the deadlines here, as in a process whose timers have yet to fire
// after a pause.

func TestTheCheckReadsTheClockAndEndsTheTermOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ends := 0
		d := newDeadline(time.Now().Add(time.Second), func() { ends++ })
		time.Sleep(time.Second - 1)
		err := d.check()
		if err != nil || ends != 0 {
			t.Fatalf("before the deadline check = %v after %d ends, want nil after none", err, ends)
		}
		time.Sleep(time.Nanosecond)
		for range 2 {
			err = d.check()
			if err == nil || ends != 1 {
				t.Errorf("at the deadline check = %v after %d ends, want an error after 1", err, ends)
			}
		}
	})
}

func TestALateRenewalDoesNotReviveATerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDeadline(time.Now().Add(time.Second), func() {})
		time.Sleep(time.Second)
		d.extend(time.Now().Add(time.Hour))
		err := d.check()
		if err == nil {
			t.Error("check = nil, want an error")
		}
	})
}

func TestTheCheckAllocatesNothing(t *testing.T) {
	d := newDeadline(time.Now().Add(time.Hour), func() {})
	allocations := testing.AllocsPerRun(100, func() { _ = d.check() })
	if allocations != 0 {
		t.Errorf("check allocates %v times, want 0", allocations)
	}
}

func TestRenewTimesDifferEvenIfTheClockStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k lock
		first := k.stamp()
		second := k.stamp()
		if second.Sub(first.Time) < time.Microsecond {
			t.Errorf("%v and %v are stored as one time", first, second)
		}
	})
}
