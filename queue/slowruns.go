package queue

import (
	"context"
	"errors"
	"time"
)

// A run is logged when it has lasted this long, and again each time that its age doubles.
const slowRun = time.Minute

var errSlowRun = errors.New("the reconciler has not returned")

// watchRun makes Run look at the runs in progress no later than at. One alarm serves all of them,
// so that a quick run costs no timer.
func (q *Queue[K]) watchRun(at moment) {
	if at < q.checkRunsAt {
		q.checkRunsAt = at
		q.setAlarm(at)
	}
}

// A slowReport is a run that is due to be logged.
type slowReport struct {
	ctx context.Context
	age time.Duration
}

// slowRuns returns the runs that are due to be logged, and sets the alarm for the others.
func (q *Queue[K]) slowRuns(now moment) (due []slowReport) {
	if now < q.checkRunsAt {
		q.setAlarm(q.checkRunsAt)
		return nil
	}
	q.checkRunsAt = never
	for _, w := range q.workers {
		if w.attempt == nil {
			continue
		}
		since := q.record(w.record).since
		if age := now.sub(since); age >= w.reportAge {
			due = append(due, slowReport{w.attempt, age})
			w.reportAge = doubled(age, 1, noDelay)
		}
		if at := since.add(w.reportAge); at < never-1 {
			q.watchRun(max(at, now.add(time.Second))) // Many slow runs share one look.
		}
	}
	return due
}
