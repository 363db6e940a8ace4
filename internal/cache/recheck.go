package cache

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// recheckers is how many names one Partition reads at a time.
const recheckers = 4

// recheck stands in for an on-demand Partition's list. The watch is about to skip to version, so
// every demanded name is read again. Only a name that has changed wakes its subscribers.
func (p *Partition) recheck(ctx context.Context, version string) error {
	var keys []types.NamespacedName
	p.change(func() {
		p.recheckedAt = version
		for key := range p.demands.All() {
			keys = append(keys, key)
		}
	})
	slices.SortFunc(keys, store.CompareKeys)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	workqueue.ParallelizeUntil(ctx, recheckers, len(keys), func(i int) {
		if err := p.recheckName(ctx, keys[i]); err != nil {
			fail(err)
		}
	})
	return context.Cause(ctx)
}

func (p *Partition) recheckName(ctx context.Context, key types.NamespacedName) error {
	var r nameRead
	p.change(func() {
		if p.coversLocked(key) {
			r = p.beginReadLocked(key)
		}
	})
	if r.demand == nil {
		return nil
	}
	e, err := r.send(ctx)
	// If the server refuses one name, the recheck goes on with the other names. Rights can be granted by name,
	// and a recheck of many names might never finish if it started over at every error.
	if err != nil && !api.IsAnswer(err) {
		return err
	}
	p.change(func() {
		switch d := r.demand; {
		case !r.isWantedLocked():
		case err == nil && !r.isOvertakenLocked():
			r.holdLocked(e, false)
		default: // The name is unread again, and each subscriber's next fetch reads it.
			if d.wasRead {
				p.source.wakeLocked(key)
			}
			d.wasRead = false
			d.activity++
			p.source.publishLocked(&batch{changes: p.store.Forget(key), silent: true})
		}
	})
	return nil
}
