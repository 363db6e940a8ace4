package informer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A stage is how far an informer has come. It never goes back.
type stage uint32

const (
	starting stage = iota
	settled        // what is not cached is Optional and failing: Run may go on
	full
)

// A health is an immutable account of a source's feeds.
type health struct {
	gaps    map[string]error // why a namespace is unknown, or under "" why all are
	partial bool             // there are gaps, but some namespace is known
	stage   stage
	closed  bool
	global  bool  // the resource is known to be cluster-scoped
	err     error // why a feed is failing now
	fatal   error // why Run should give up
}

func unknown(cause error) *health {
	return &health{gaps: map[string]error{"": cause}}
}

// broken is the health of an informer that can never work.
func broken(name string, cause error) *health {
	h := unknown(cause)
	h.err = fmt.Errorf("%s: %w", name, cause)
	h.fatal = h.err
	return h
}

func (s *source[T]) health() *health {
	if !s.opened {
		return unknown(errNotSynced)
	}
	h := &health{gaps: map[string]error{}, stage: full, global: s.global}
	for _, namespace := range slices.Sorted(maps.Keys(s.feeds)) {
		f := s.feeds[namespace]
		if f.err != nil {
			err := fmt.Errorf("%s: %w", f.describe(), f.err)
			h.err = cmp.Or(h.err, err)
			if f.hopeless {
				h.fatal = cmp.Or(h.fatal, err)
			}
		}
		if f.ready {
			continue
		}
		gap := namespace
		if s.perNamespace == nil {
			gap = ""
		}
		h.gaps[gap] = cmp.Or(f.err, errNotSynced)
		if s.optional && f.err != nil && !f.hopeless {
			h.stage = min(h.stage, settled)
		} else {
			h.stage = starting
		}
	}
	h.partial = len(h.gaps) > 0 && len(h.gaps) < len(s.feeds)
	return h
}

// gap returns why nothing is known of a namespace, or of any for "".
func (h *health) gap(namespace string) error {
	if len(h.gaps) == 0 {
		return nil
	}
	if namespace == "" && !h.partial {
		return h.someGap()
	}
	return cmp.Or(h.gaps[""], h.gaps[namespace])
}

// someGap returns why some namespace is unknown, the same one each time.
func (h *health) someGap() error {
	if len(h.gaps) == 0 {
		return nil
	}
	namespace := slices.Min(slices.Collect(maps.Keys(h.gaps)))
	if namespace == "" {
		return h.gaps[""]
	}
	return fmt.Errorf("namespace %s: %w", namespace, h.gaps[namespace])
}

// differs reports whether reads of a namespace, or of all for "", can be trusted
// differently under h and other.
func (h *health) differs(other *health, namespace string) bool {
	if namespace == "" {
		return h.partial != other.partial || (len(h.gaps) == 0) != (len(other.gaps) == 0)
	}
	return (h.gap(namespace) == nil) != (other.gap(namespace) == nil)
}

// sameGaps reports whether no namespace differs.
func (h *health) sameGaps(other *health) bool {
	return h == other || h.partial == other.partial && maps.EqualFunc(h.gaps, other.gaps, func(error, error) bool { return true })
}
