package explore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// A stepError is a step's failure. With no faults, it means that the scenario cannot be explored.
type stepError struct{ error }

func (e stepError) Unwrap() error { return e.error }

// playStep plays a step. A step that fails under faults may only have needed a controller that was down or
// behind. So playStep ends the faults, and tries the step again once the controller has settled. It tries a
// last time an hour later.
func (r *run) playStep(c *controller, step Actor) {
	start, name, recording := time.Now(), stepName(r.step), new(recording)
	err := r.tryStep(step, recording)
	if err != nil && len(r.plan) > 0 {
		for _, wait := range []time.Duration{0, lastHour} {
			if err == nil || r.ctx.Err() != nil {
				break
			}
			r.note("  ! " + name + " fails, and is tried again with no faults")
			r.endFaults(c)
			r.sleep(wait)
			r.settle()
			recording.rewind()
			err = r.tryStep(step, recording)
		}
		name += ", even after the faults had ended,"
	}
	if err != nil {
		r.end(stepError{fmt.Errorf("%s failed: %w", name, err)})
	}
	r.out.stepTimes = append(r.out.stepTimes, time.Since(start))
}

func (r *run) tryStep(step Actor, recording *recording) error {
	// A step may wait for something that a fault keeps the controller from doing.
	limit := actorLimit
	if r.clean != nil {
		limit = 2*r.clean.stepTimes[r.step-1] + quietTime
	}
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	r.recording.Store(recording) // A step may use a client that an earlier one made.
	defer r.recording.Store(nil)
	err := r.call(ctx, stepName(r.step), step, &transport{run: r, role: stepRequest, life: r.ctx})
	r.turns.take(script, "")
	return err
}

// endFaults ends the faults that are in effect, and lets no other strike.
func (r *run) endFaults(c *controller) {
	r.locked(func() {
		r.faultsEnded = true
		r.endHolds(len(r.Steps))
	})
	c.startIfDown(len(r.Steps))
}

// A recording lets a step be tried again even if the step is not idempotent, such as a step that creates an
// object and then waits for it. The next try is given the recorded answers up to the last write that
// succeeded, so the try takes the same path and repeats no write.
type recording struct {
	mu       sync.Mutex
	answers  []answer
	position int // the index of the next answer to give; len(answers) once requests reach the server again
	written  int // how many answers there are up to the last write that succeeded
}

type answer struct {
	request string
	code    int
	header  http.Header
	body    []byte
}

func (t *recording) rewind() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answers, t.position = t.answers[:t.written], 0
}

// play answers a request from the recording if the request is the next one recorded, and otherwise by
// calling send.
func (t *recording) play(req *http.Request, isWrite bool, send func() (*http.Response, error)) (*http.Response, error) {
	a, ok := t.next(req.Method + " " + req.URL.Path)
	if !ok {
		resp, err := send()
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		a.code, a.header = resp.StatusCode, resp.Header
		if a.body, err = io.ReadAll(resp.Body); err != nil {
			return nil, err
		}
		t.record(a, isWrite && a.code < http.StatusBadRequest)
	}
	return &http.Response{StatusCode: a.code, Header: a.header.Clone(), Body: io.NopCloser(bytes.NewReader(a.body)), Request: req}, nil
}

func (t *recording) next(request string) (_ answer, recorded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.position == len(t.answers) || t.answers[t.position].request != request {
		return answer{request: request}, false
	}
	t.position++
	return t.answers[t.position-1], true
}

func (t *recording) record(a answer, wrote bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.position < len(t.answers) {
		return // This try has made a request that the last did not.
	}
	t.answers = append(t.answers, a)
	t.position++
	if wrote {
		t.written = t.position
	}
}
