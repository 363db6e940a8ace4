package explore

import (
	"context"
	"errors"
)

var errCallFailed = errors.New("the call failed: injected fault")

// callerKey is the context key of the *transport of the actor that was given the context.
type callerKey struct{}

// Outside is informertest.Outside.
func Outside(ctx context.Context, name string, f func() error) error {
	t := callerOf(ctx)
	if t == nil || t.role != controllerRequest {
		return f()
	}
	return t.callOutside(name, f)
}

// callerOf returns the transport of the actor that makes a call, or nil outside a run.
//
// A context that comes from no actor's is taken for the controller's. controller-runtime gives its
// reconcilers such contexts, and so does a clean-up that must outlast a cancellation.
func callerOf(ctx context.Context) *transport {
	if t, ok := ctx.Value(callerKey{}).(*transport); ok {
		return t
	}
	if r := runOfBubble(); r != nil && !r.checking.Load() {
		return r.process.Load()
	}
	return nil
}

// callOutside makes one of the controller's calls, with the plan's fault if one strikes there. The
// run's lock is not held during f, which may take time or write to the cluster.
func (t *transport) callOutside(name string, f func() error) (err error) {
	r, text := t.run, "(outside) "+name
	r.turns.take(controllerRequest, text)
	var struck fault
	r.locked(func() {
		if t.gone() {
			err = errGone
			return
		}
		r.noteActivity()
		_, struck = r.reach(r.count(point{step: r.step, write: name}))
		err = t.strikeBefore(struck, text)
	})
	if err != nil {
		return err
	}

	err = f()
	r.turns.take(reply, text)
	r.locked(func() {
		if r.ctx.Err() != nil {
			err = errGone
			return
		}
		if err != nil {
			text += ": error"
		}
		r.noteActivity()
		r.out.history.add("  " + text)
		if t.gone() { // The controller crashed while f ran.
			err = errGone
		} else if fault := t.strikeAfter(struck); fault != nil {
			err = fault
		}
		r.check("Always", r.Always)
	})
	return err
}
