package explore

import (
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/reconq/reconq/internal/apiserver"
)

const (
	// maxRepeats is how many of a step's writes with one text are points. Any more come from a timer or a retry.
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
		case t.crash == nil:
			resp, err = r.apply(req, r.stepVisit, "  (step) ", *call.Write)
		case ignored(call.Resource):
			resp, err = t.send(req)
			return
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
	switch f.kind {
	case crashBefore:
		r.out.history.add("  ! the controller crashes before " + w.Request())
		t.crash()
		return nil, errGone
	case failWrite:
		r.out.history.add("  ! " + w.Request() + " fails")
		return apiserver.InternalError(req), nil
	}
	resp, err := r.apply(req, v, "  ", w)
	switch f.kind {
	case crashAfter:
		r.out.history.add("  ! the controller crashes")
		t.crash()
		return nil, errGone
	case loseReply:
		r.out.history.add("  ! the reply is lost")
		return nil, errReplyLost
	}
	return resp, err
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
	p := point{step: r.step, write: w.Request()}
	r.seen[p]++
	p.nth = r.seen[p]
	return p
}

// reach notes a point, and begins the holds that start there. It returns any other fault that strikes there.
func (r *run) reach(p point) (v visit, struck fault) {
	v = visit{point: p, changed: map[string]bool{}}
	if p.nth > maxRepeats || !r.lifted.IsZero() {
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
	r.active = time.Now()
	r.out.writes++
	if late := &r.out.lateWrites; !r.lifted.IsZero() {
		late[min(int(time.Since(r.lifted)/(lastHour/3)), len(late)-1)]++
	}
	r.releaseLongHolds()
	switch {
	case r.clean == nil && r.out.writes > maxCleanWrites:
		r.end(fmt.Errorf("%w, or are more than the %d that can be explored", errEndless, maxCleanWrites))
	case r.clean != nil && r.out.writes > 3*r.clean.writes+spareWrites:
		r.end(errEndless)
	}
}
