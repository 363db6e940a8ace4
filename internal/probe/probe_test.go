package probe_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/reconq/reconq/internal/probe"
)

func TestWaitIgnoresASleeperUntilItIsHurried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p probe.Probe
		start, worked := time.Now(), false
		p.Begin()
		go func() {
			defer p.End()
			p.Sleep(t.Context(), time.Hour)
			time.Sleep(time.Second)
			worked = true
		}()
		before, _ := p.Wait(t.Context())
		if worked {
			t.Fatal("Wait waited out the sleep")
		}
		p.Hurry()
		after, _ := p.Wait(t.Context())
		if !worked || after == before || time.Since(start) != time.Second {
			t.Errorf("worked: %v; begun %d, then %d; after %v", worked, before, after, time.Since(start))
		}
	})
}
