package explore

import (
	"errors"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/reconq/reconq/internal/apiserver"
)

const (
	// maxRepeats is how many times in one step the same write can be a point for a fault. Further repeats are
	// taken to come from a timer or a retry.
	maxRepeats = 5
	// A clean run may have maxCleanWrites. Another may have three times as many as the clean one had, and spareWrites more.
	maxCleanWrites, spareWrites = 2000, 400
)

var errReplyLost = fmt.Errorf("the reply was lost: %w", syscall.ECONNRESET)

// write makes one write, with the plan's fault if one strikes there, and has Always judge the result.
//
//nolint:bodyclose // The response is returned.
func (t *transport) write(call apiserver.Call, req *http.Request) (resp *http.Response, err error) {
	r := t.run
	r.locked(func() {
		switch {
		case t.gone():
			err = errGone
		case t.role == stepRequest:
			resp, err = r.apply(req, r.stepVisit, "  (step) ", *call.Write)
		case ignored(call.Resource):
			resp, err = t.send(req)
			return
		case t.role == backgroundRequest:
			// What the Background does follows from the latest visit, so a hold of its events begins there.
			r.noteActivity()
			resp, err = r.apply(req, r.lastVisit, "  (background) ", *call.Write)
		default:
			resp, err = t.writeAsController(*call.Write, req)
		}
		r.check("Always", r.Always)
	})
	return resp, err
}

// writeAsController is called with the run's lock held, as is all that follows in this file.
func (t *transport) writeAsController(w apiserver.Write, req *http.Request) (*http.Response, error) {
	r := t.run
	defer r.countWrite()
	v, f := r.reach(r.pointOf(w))
	switch err := t.strikeBefore(f, w.Request()); {
	case errors.Is(err, errCallFailed):
		return apiserver.InternalError(req), nil
	case err != nil:
		return nil, err
	}
	resp, err := r.apply(req, v, "  ", w)
	switch {
	case err != nil, resp.StatusCode == http.StatusNotFound, resp.StatusCode == http.StatusConflict:
	case resp.StatusCode < http.StatusBadRequest:
		r.out.landed++
	default:
		r.out.refused++
	}
	if err := t.strikeAfter(f); err != nil {
		return nil, err
	}
	return resp, err
}

// strikeBefore returns an error if f keeps a write or an outside call from being made.
func (t *transport) strikeBefore(f fault, what string) error {
	switch f.kind {
	case crashBefore:
		t.run.out.history.add("  ! the controller crashes before " + what)
		t.crash()
		return errGone
	case failWrite:
		t.run.out.history.add("  ! " + what + " fails")
		return errCallFailed
	}
	return nil
}

// strikeAfter returns an error if f keeps the controller from learning the result.
func (t *transport) strikeAfter(f fault) error {
	switch f.kind {
	case crashAfter:
		t.run.out.history.add("  ! the controller crashes")
		t.crash()
		return errGone
	case loseReply:
		t.run.out.history.add("  ! the reply is lost")
		return errReplyLost
	}
	return nil
}

// apply sends a write to the server, and notes what it changed in the visit.
func (r *run) apply(req *http.Request, v visit, prefix string, w apiserver.Write) (resp *http.Response, err error) {
	changed := r.Server.ChangesDuring(func() { resp, err = r.Server.RoundTrip(req) }) //nolint:bodyclose // It is returned.
	r.generated.add(changed)
	for _, c := range changed {
		v.changed[c.Resource.Resource] = true
	}
	if resp != nil {
		w.Code = resp.StatusCode
	}
	r.out.history.add(prefix + w.String())
	return resp, err
}

// pointOf names a write. A name that the first clean run did not write may be random, and is left out.
func (r *run) pointOf(w apiserver.Write) point {
	r.out.names[w.Object] = true
	if !r.names[w.Object] {
		w.Object = "*"
	}
	return r.count(point{step: r.step, write: w.Request()})
}

// count counts one more visit to p, and returns p with its field nth set.
func (r *run) count(p point) point {
	r.seen[p]++
	p.nth = r.seen[p]
	return p
}

// reach notes a point, and begins the holds that start there. It returns any other fault that strikes there.
func (r *run) reach(p point) (v visit, struck fault) {
	v = visit{point: p, changed: map[string]bool{}}
	r.lastVisit = v
	if p.nth > maxRepeats || r.faultsEnded {
		return v, fault{}
	}
	r.out.visits = append(r.out.visits, v)
	for _, f := range r.plan {
		switch {
		case f.at != p:
		case f.holds():
			r.beginHold(f)
		default:
			struck = f
		}
	}
	return v, struck
}

// countWrite ends the holds that have lasted too long, and the run if its writes seem endless.
func (r *run) countWrite() {
	r.noteActivity()
	r.out.writes++
	if late := &r.out.lateWrites; !r.lastHourBegan.IsZero() {
		late[min(int(time.Since(r.lastHourBegan)/(lastHour/3)), len(late)-1)]++
	}
	r.releaseLongHolds()
	switch {
	case r.clean == nil && r.out.writes > maxCleanWrites:
		r.end(fmt.Errorf("%w, or are more than the %d that can be explored", errEndless, maxCleanWrites))
	case r.clean != nil && r.out.writes > 3*r.clean.writes+spareWrites:
		r.end(errEndless)
	}
}
