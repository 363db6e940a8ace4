package explore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// An outcome is what one run showed.
type outcome struct {
	err     error // the first thing that went wrong
	history history
	state   *state // the cluster at the end, if nothing went wrong before

	visits    []visit
	watched   map[string]bool // the plurals that the controller watched
	names     map[string]bool // the names of the objects that the controller wrote
	stepTimes []time.Duration
	writes    int
	// landed counts the controller's writes that succeeded, and refused those that failed for any
	// reason but that the object was already there, gone or changed.
	landed, refused int
	// lateWrites counts the controller's writes in each third of the last hour. A third is longer than a queue's
	// longest default backoff.
	lateWrites [3]int
}

var (
	errEndless = errors.New("the controller's writes never end")
	errIdle    = errors.New("the controller wrote nothing, and there is no Finally to say whether that is right")
	errRefused = errors.New("the server refused every write of the controller")
)

// judgeClean finds the faults of a controller that is broken in the same way in every run, which no
// comparison of runs can show.
func (o *outcome) judgeClean(s Scenario) error {
	switch failing := s.FailingKeys(); {
	case len(failing) > 0:
		return fmt.Errorf("an hour after the last step, %w", errors.Join(failing[:min(len(failing), maxDifferences)]...))
	case o.landed == 0 && o.refused > 0:
		return errRefused
	case o.landed == 0 && s.Finally == nil:
		return errIdle
	}
	return nil
}

// judge compares a run that went to its end with the clean one.
func (o *outcome) judge(clean *outcome) error {
	// The first third is for catching up. A timer that fires once is in only one of the others.
	late, usual := o.lateWrites[1:], clean.lateWrites[1:]
	if !slices.Contains(late, 0) && late[0]+late[1] > 2*(usual[0]+usual[1]) {
		return errEndless
	}
	if diff := compare(clean.state, o.state); diff != "" {
		return errors.New("the end state differs from that of the run with no faults:" + diff)
	}
	return nil
}

// A history is the writes and faults of a run, in order.
type history []entry

type entry struct {
	text  string
	times int
}

func (h *history) add(text string) {
	if n := len(*h); n > 0 && (*h)[n-1].text == text {
		(*h)[n-1].times++
		return
	}
	*h = append(*h, entry{text, 1})
}

// String leaves out the middle of a long history.
func (h history) String() string {
	const head, tail = 60, 10
	lines := []string{"What happened:"}
	for _, e := range h {
		if e.times > 1 {
			e.text += fmt.Sprintf(" (%d times)", e.times)
		}
		lines = append(lines, e.text)
	}
	if extra := len(lines) - head - tail; extra > 1 {
		lines = slices.Replace(lines, head, head+extra, fmt.Sprintf("(%d lines are left out)", extra))
	}
	return strings.Join(lines, "\n    ")
}
