package meter

import (
	"testing"
	"time"
)

func TestHistogramCountsEachDurationUpToItsBound(t *testing.T) {
	var h, other Histogram
	h.Observe(-time.Second)
	h.Observe(time.Second)
	other.Observe(time.Second + 1)
	other.Observe(time.Hour) // beyond the last bound
	h.Merge(&other)

	got := [...]uint64{h.AtMost(Bounds[0]), h.AtMost(time.Second), h.AtMost(2 * time.Second), h.AtMost(Bounds[len(Bounds)-1]), h.Count}
	if want := [...]uint64{1, 2, 3, 3, 4}; got != want || int(h.Seconds) != 3602 {
		t.Errorf("got the counts %v and %v seconds, want %v and 3602", got, h.Seconds, want)
	}
}

func TestReadingOfRequestsDoesNotChangeWithLaterOnes(t *testing.T) {
	requests, ok := NewRequests("host"), Result{Method: "GET", Code: 200}
	client := struct{ Tap[RequestTotals] }{NewTap(requests.Read)}
	var readings []RequestTotals
	for range 2 {
		requests.Count(ok)
		requests.Observe("GET", time.Second)
		readings = append(readings, Read(client))
	}
	for i, r := range readings {
		if want := uint64(i + 1); r.Host != "host" || r.Results[ok] != want || r.Durations["GET"].Count != want {
			t.Errorf("after %d requests: got %+v", want, r)
		}
	}
}
