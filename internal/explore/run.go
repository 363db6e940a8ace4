package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq/internal/probe"
)

// All of these are virtual time.
const (
	quietTime   = time.Minute     // how long the controller must make no write to count as settled
	settleLimit = 5 * time.Minute // how long a step waits for a controller that never settles
	lastHour    = time.Hour
	actorLimit  = 24 * time.Hour // how long Always, Finally and each step of a clean run may take
)

var errFinished = errors.New("the run is over")

// A run is one play of a scenario under one plan.
type run struct {
	Scenario
	plan  plan
	clean *outcome        // nil in a clean run
	names map[string]bool // the objects' names that a point may include; see pointOf
	logs  bool            // The actors' logs go to the test's.
	turns *turns

	process   atomic.Pointer[transport] // the transport of the latest call of the Controller
	recording atomic.Pointer[recording] // nil unless a step is being played
	checking  atomic.Bool               // Always or Finally is being called.

	// ctx ends with the run. Its cause is the first thing that went wrong, or errFinished.
	ctx context.Context
	end context.CancelCauseFunc

	// lock guards the rest, and is held from the start of a write until Always has judged
	// it. It is a channel because synctest does not count waiting for a mutex as blocked.
	lock          chan struct{}
	out           outcome
	step          int
	stepVisit     visit         // the visit at the current step's start
	lastVisit     visit         // the latest visit: a step's start, or a write or outside call of the controller
	seen          map[point]int // how often each write has been made, under a point with no nth
	held          []hold
	generated     generatedNames
	active        time.Time // when the controller or the Background last wrote, or the controller started
	lastHourBegan time.Time // zero until then

	faultsEnded bool // No more faults strike, since a step has failed or the last hour has begun.
}

func (r *run) locked(f func()) {
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	f()
}

// play fills in r.out. It is called in the run's bubble.
func (r *run) play(t *testing.T, scenario Scenario) {
	var logger klog.Logger // The zero Logger discards everything.
	if r.logs {
		logger = ktesting.NewLogger(t, ktesting.NewConfig(ktesting.Verbosity(0)))
	}
	r.Scenario = scenario
	r.ctx, r.end = context.WithCancelCause(probe.NewContext(klog.NewContext(context.Background(), logger), r.Server.Probe()))
	r.lock, r.turns.arrived = make(chan struct{}, 1), make(chan struct{}, 1)
	r.seen, r.generated, r.lastVisit.changed = map[point]int{}, generatedNames{}, map[string]bool{}
	r.out.watched, r.out.names = map[string]bool{}, map[string]bool{}
	r.generated.add(r.Server.Objects())
	r.Server.LetWatchesLast()
	go func() { r.end(r.turns.serve(r.ctx)) }()

	defer r.enterBubble()()

	r.note(stepName(0))
	waitForBackground := r.startBackground()
	c := &controller{run: r}
	r.playSteps(c)
	r.playLastHour()
	r.end(errFinished)
	c.stop()
	waitForBackground()
	time.Sleep(quietTime) // Time stops when play returns, and some goroutines need it in order to end.

	r.locked(func() {
		if panics := r.TakePanics(); len(panics) > 0 {
			r.out.err = panics[0] // Whatever else went wrong may follow from it.
		} else if cause := context.Cause(r.ctx); !errors.Is(cause, errFinished) {
			r.out.err = cause
		}
	})
}

func (r *run) playSteps(c *controller) {
	c.start()
	r.finishStep()
	for i, step := range r.Steps {
		if r.ctx.Err() != nil {
			return
		}
		if f := r.beginStep(i + 1); f.kind == down {
			c.goDown(f.through)
		}
		r.playStep(c, step)
		c.startIfDown(r.step)
		r.finishStep()
	}
}

// beginStep returns the fault that strikes at the step's start, unless that is a hold.
func (r *run) beginStep(step int) (f fault) {
	r.locked(func() {
		r.step = step
		r.out.history.add(stepName(step))
		r.stepVisit, f = r.reach(point{step: step})
	})
	return f
}

// finishStep lets the controller settle, and again after the end of any hold that is due.
// The writes that follow may begin another.
func (r *run) finishStep() {
	for ended := true; ended; {
		r.settle()
		r.locked(func() { ended = r.endHolds(r.step) })
	}
}

func (r *run) settle() {
	limit := time.Now().Add(settleLimit)
	for wait := quietTime; wait > 0 && r.ctx.Err() == nil; {
		r.sleep(wait)
		r.locked(func() { wait = min(time.Until(r.active.Add(quietTime)), time.Until(limit)) })
	}
}

func (r *run) playLastHour() {
	if r.ctx.Err() != nil {
		return
	}
	r.locked(func() { r.lastHourBegan, r.faultsEnded = time.Now(), true })
	r.note("the last hour")
	r.sleep(lastHour)
	r.locked(func() { r.out.state = newState(r.Server.Objects(), r.Normalize, r.generated) })
	r.check("Finally", r.Finally)
	if len(r.plan) == 0 {
		r.locked(func() { r.end(cmp.Or(r.out.judgeClean(r.Scenario), errFinished)) })
	}
}

// sleep returns after d, once all else that is due then has happened, or when the run ends.
func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
		r.turns.take(script, "")
	case <-r.ctx.Done():
	}
}

// check ends the run if an optional Actor fails.
func (r *run) check(name string, actor Actor) {
	if actor == nil || r.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, actorLimit)
	defer cancel()
	r.checking.Store(true)
	defer r.checking.Store(false)
	if err := r.call(ctx, name, actor, &transport{run: r, role: script}); err != nil {
		r.end(fmt.Errorf("%s failed: %w", name, err))
	}
}

// noteActivity puts off the end of the step. The run's lock is held.
func (r *run) noteActivity() { r.active = time.Now() }

// note adds a line to the history, unless the run has ended.
func (r *run) note(text string) {
	if r.ctx.Err() == nil {
		r.locked(func() { r.out.history.add(text) })
	}
}
