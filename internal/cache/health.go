package cache

import (
	"cmp"
	"fmt"

	"github.com/reconq/reconq/internal/shrink"
)

// A syncState is how far a View has come.
type syncState uint32

const (
	starting syncState = iota
	settled            // Whatever has not synced is Optional and failing, so Run may go on.
	synced
)

// A condition is what is wrong with a part of a cache. The zero value means that all is well.
type condition struct {
	unavailable error // why reads cannot tell what the part holds
	err         error // why the part is failing now, with the resource's name
	fatal       bool  // Run should give up, and return err.
	blocksRun   bool  // Run should go on waiting for the part.
}

// A partitionHealth is a Partition's new condition, which is the zero value once the Partition is closed.
type partitionHealth struct {
	partition *Partition
	condition
}

func (p *Partition) healthLocked() partitionHealth {
	o := &p.outage
	c := condition{fatal: o.fatal}
	if o.err != nil {
		c.err = fmt.Errorf("%s: %w", p.describe(), o.err)
	}
	if !p.store.Ready() {
		c.blocksRun = !p.source.spec.Optional || o.err == nil || o.busy || o.fatal
		if !o.invalid {
			c.unavailable = cmp.Or(o.err, errNotSynced)
		}
	}
	return partitionHealth{partition: p, condition: c}
}

// A health is a View's account of its Source's Partitions. It keeps only what is wrong, and is
// updated one Partition at a time, so that the cost of a change does not grow with the namespaces.
type health struct {
	// overall is what is wrong with the View itself: the View is closed, has a mistake in its Config,
	// or is waiting for the namespaces that it selects.
	overall condition

	partitions int
	whole      error                     // why the only Partition is unavailable
	namespaces shrink.Map[string, error] // why each namespace that has its own Partition is unavailable
	failing    shrink.Map[*Partition, error]
	fatal      shrink.Map[*Partition, error]
	blocking   shrink.Map[*Partition, struct{}]
}

// update takes a change, and reports whether the Partition's availability has changed.
func (h *health) update(change partitionHealth) (flipped bool) {
	p := change.partition
	was := h.namespaces.Get(p.namespace)
	if p.whole {
		was, h.whole = h.whole, change.unavailable
	} else {
		setIf(&h.namespaces, p.namespace, change.unavailable, change.unavailable != nil)
	}
	setIf(&h.failing, p, change.err, change.err != nil)
	setIf(&h.fatal, p, change.err, change.fatal)
	setIf(&h.blocking, p, struct{}{}, change.blocksRun)
	return (was == nil) != (change.unavailable == nil)
}

func setIf[K comparable, V any](m *shrink.Map[K, V], k K, v V, present bool) {
	if present {
		m.Set(k, v)
	} else {
		m.Delete(k)
	}
}

// A coverage says for how many of its namespaces a View can answer reads.
type coverage uint8

const (
	everything coverage = iota
	someNamespaces
	noNamespace
	nothing // Not even a namespace that the cache leaves out is known to be empty.
)

func (h *health) coverage() coverage {
	switch unknown := h.namespaces.Len(); {
	case h.overall.unavailable != nil || h.whole != nil:
		return nothing
	case unknown == 0:
		return everything
	case unknown < h.partitions:
		return someNamespaces
	}
	return noNamespace
}

// unavailable returns why nothing is known of a namespace, or of any for "".
func (h *health) unavailable(namespace string) error {
	if namespace == "" && h.coverage() == noNamespace {
		return h.missing()
	}
	return cmp.Or(h.overall.unavailable, h.whole, h.namespaces.Get(namespace))
}

// missing returns why the first unknown namespace is unknown, or nil if there is none.
func (h *health) missing() error {
	var first string
	for namespace := range h.namespaces.All() {
		if first == "" || namespace < first {
			first = namespace
		}
	}
	if first == "" {
		return nil
	}
	return fmt.Errorf("namespace %s: %w", first, h.namespaces.Get(first))
}

// condition sums up the health. Of several errors it always picks the same error, so that Err stays stable
// between calls.
func (h *health) condition() condition {
	c := condition{unavailable: h.unavailable(""), blocksRun: h.state() == starting}
	switch {
	case h.overall.fatal:
		c.err, c.fatal = h.overall.err, true
	case h.fatal.Len() > 0:
		c.err, c.fatal = firstError(&h.fatal), true
	default:
		c.err = cmp.Or(firstError(&h.failing), h.overall.err)
	}
	return c
}

func firstError(errs *shrink.Map[*Partition, error]) error {
	var first *Partition
	for p := range errs.All() {
		if first == nil || p.namespace < first.namespace {
			first = p
		}
	}
	return errs.Get(first)
}

func (h *health) state() syncState {
	switch {
	case h.overall.blocksRun || h.blocking.Len() > 0:
		return starting
	case h.coverage() != everything:
		return settled
	}
	return synced
}
