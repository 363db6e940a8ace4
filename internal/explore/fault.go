package explore

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
)

// A point is a moment at which a fault can strike: a write or an outside call of the controller,
// or the start of a step. It is named by what is written and not by its place in the run, so that
// it is found again when other writes come in another order.
type point struct {
	step  int    // from 1; step 0 is the controller's start
	write string // such as "patch pods/status shop/web", or an outside call's name; empty for the start of the step
	nth   int    // which of the step's writes with that text, from 1
}

func (p point) String() string {
	switch {
	case p.write == "":
		return stepName(p.step)
	case p.nth > 1:
		return fmt.Sprintf("%q (number %d) in %s", p.write, p.nth, stepName(p.step))
	default:
		return fmt.Sprintf("%q in %s", p.write, stepName(p.step))
	}
}

func stepName(step int) string {
	if step == 0 {
		return "the start-up"
	}
	return fmt.Sprint("step ", step)
}

type faultKind int

const (
	noFault faultKind = iota
	crashBefore
	crashAfter
	failWrite
	loseReply
	down
	holdThenRelease
	holdThenExpire
)

// A fault is one thing that goes wrong.
type fault struct {
	kind     faultKind
	at       point
	through  int    // the last step that a hold lasts for, or that the controller is down for
	resource string // the plural whose watch is held
}

func (f fault) holds() bool { return f.kind == holdThenRelease || f.kind == holdThenExpire }

// untimed returns what f has in common with the same fault at another occurrence of its write.
// An earlier fault can make the controller repeat a write, or put it off to a later step.
func (f fault) untimed() fault {
	if f.at.write != "" {
		f.at, f.through = point{write: f.at.write}, f.span()
	}
	return f
}

func (f fault) String() string {
	switch f.kind {
	case crashBefore:
		return fmt.Sprintf("the controller crashes before %v", f.at)
	case crashAfter:
		return fmt.Sprintf("the controller crashes after %v", f.at)
	case failWrite:
		return fmt.Sprintf("%v fails", f.at)
	case loseReply:
		return fmt.Sprintf("%v lands, but its reply is lost", f.at)
	case down:
		if f.through > f.at.step {
			return fmt.Sprintf("the controller is down from %v to the end of %s", f.at, stepName(f.through))
		}
		return fmt.Sprintf("the controller is down during %v", f.at)
	default:
		return fmt.Sprintf("the watch of %s is held from %v to the end of %s, and then %s", f.resource, f.at, stepName(f.through), f.ending())
	}
}

// ending says how a hold ends.
func (f fault) ending() string {
	if f.kind == holdThenExpire {
		return "expires"
	}
	return "catches up"
}

func (f fault) id() string {
	sum := sha256.Sum256([]byte(f.String()))
	return fmt.Sprintf("%x", sum[:4])
}

// begins reports whether an ID is that of a plan with f and then more faults.
func (f fault) begins(id string) bool { return strings.HasPrefix(id, f.id()+"-") }

// A plan is the faults of one run, in the order in which they strike.
type plan []fault

func (p plan) String() string { return cmp.Or(p.join(fault.String, "; then "), "no faults") }

// id is a short name that is safe in a shell.
func (p plan) id() string { return cmp.Or(p.join(fault.id, "-"), "clean") }

func (p plan) join(text func(fault) string, separator string) string {
	texts := make([]string, len(p))
	for i, f := range p {
		texts[i] = text(f)
	}
	return strings.Join(texts, separator)
}
