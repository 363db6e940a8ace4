package cache

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/flat"
	"github.com/reconq/reconq/internal/store"
)

// maxReads is how many reads one fetch waits for, if events keep arriving while the reads are in progress.
// The last read began after the fetch did, so the fetch may return its result, although the result is too
// old to cache.
const maxReads = 3

var errOlderRead = errors.New("the server showed an older version than its watch did")

// A sharedRead is one request for one name. Every fetch of the name waits for the same request.
type sharedRead struct {
	read nameRead
	done chan struct{} // is closed once the rest is set

	entry *store.Entry // has no Body if the object is absent; nil if the read was cancelled or failed
	err   error
}

// FetchOnDemand is Fetch for an on-demand View. ctx must be a run's.
func (v *View) FetchOnDemand(ctx context.Context, key types.NamespacedName) (obj api.Object, err error) {
	e, err := v.fetchEntry(ctx, key)
	if err == nil && e != nil && e.Body != nil {
		obj, err = e.Body.Read()
	}
	if err != nil {
		return nil, v.objectUnavailable(key, err)
	}
	return obj, nil
}

func (v *View) fetchEntry(ctx context.Context, key types.NamespacedName) (*store.Entry, error) {
	key.Namespace = v.scoped(key.Namespace)
	v.subscribe(ctx, key)
	if e, _ := v.lookup(key); e != nil && !isPlaceholder(e) { // Any error is found again below.
		return e, v.checkFetchObject(key)
	}

	if err := v.awaitWatch(ctx, key.Namespace); err != nil {
		return nil, err
	}
	if v.scoped(key.Namespace) != key.Namespace { // The resource has turned out to have no namespaces.
		return v.fetchEntry(ctx, key)
	}
	if err := v.checkFetchObject(key); err != nil || !canExist(key) {
		return nil, err
	}
	defer v.source.dropIfUnwanted(key) // A run that has ended subscribes to nothing.
	return v.source.demand(ctx, key)
}

// canExist is false for a key that would not even fit in a request's path.
func canExist(key types.NamespacedName) bool {
	return key.Name != "" && len(rest.IsValidPathSegmentName(key.Name))+len(rest.IsValidPathSegmentName(key.Namespace)) == 0
}

// awaitWatch waits until a namespace's watch has its first version, so that the watch will report every
// change after a read. It returns an error if the watch has failed, or if the client is not running.
func (v *View) awaitWatch(ctx context.Context, namespace string) (err error) {
	r := v.source.registry
	ended := r.await(ctx, func() bool {
		v.mu.RLock()
		err = v.health.unavailable(namespace)
		if err == nil && v.source.resource.Load() == nil { // WithNamespaces may leave the namespace out.
			err = cmp.Or(v.health.missing(), errNotSynced)
		}
		v.mu.RUnlock()
		return !errors.Is(err, errNotSynced) || !r.isRunning()
	})
	if !ended {
		return ctx.Err()
	}
	return err
}

// demand returns a name's current entry, and reads the name if it must.
func (s *Source) demand(ctx context.Context, key types.NamespacedName) (e *store.Entry, err error) {
	var last *store.Entry // what the last read gave
	for reads := 0; ; reads++ {
		var shared *sharedRead
		var isNew bool
		s.change(func() {
			switch p := s.partitionOfLocked(key.Namespace); {
			case p == nil || !p.store.Ready(): // The cache has been dropped since awaitWatch.
				err = errNotSynced
			case s.isCurrentLocked(key):
				e = p.store.Objects().Get(key)
			case reads >= maxReads && last != nil:
				e = last
				s.wakeLocked(key)
			default:
				shared, isNew = p.sharedReadLocked(key)
			}
		})
		if shared == nil {
			return e, err
		}
		if isNew {
			shared.perform(ctx)
		}
		if last, err = shared.wait(ctx); err != nil {
			return nil, err
		}
	}
}

// sharedReadLocked demands a name, and returns the read of that name. If no read was in progress, isNew is
// true, and the caller must call perform.
func (p *Partition) sharedReadLocked(key types.NamespacedName) (shared *sharedRead, isNew bool) {
	key = flat.Detach(key)
	d := p.demands.Get(key)
	if d == nil {
		d = new(demand)
		p.demands.Set(key, d)
	}
	isNew = d.reading == nil
	if isNew {
		d.reading = &sharedRead{read: p.beginReadLocked(key), done: make(chan struct{})}
	}
	return d.reading, isNew
}

// perform sends the request, and caches the result unless the result may be out of date. It wakes no
// subscriber, because each subscriber is either waiting for this read or was woken when the name stopped
// being current.
func (shared *sharedRead) perform(ctx context.Context) {
	r, p := shared.read, shared.read.partition
	defer close(shared.done)
	defer p.source.change(func() { r.demand.reading = nil })
	e, err := r.send(ctx)
	if err != nil {
		if ctx.Err() == nil { // If the sender's run has ended, the other fetches get no error, and read again.
			shared.err = err
		}
		return
	}
	shared.entry = e
	p.change(func() {
		heard := p.store.Objects().Get(r.key)
		isComparable := e.Body != nil && heard != nil && store.IsOrdered(e.Version)
		isOlder := isComparable && store.After(heard.Version, e.Version)
		switch {
		case !r.isWantedLocked():
		case isOlder && !r.isOvertakenLocked():
			shared.err = errOlderRead
			if !p.store.Listing() {
				p.loop.Relist() // The server may have been restored, and a recheck accepts older versions.
			}
		case !isOlder && (isComparable || !r.isOvertakenLocked()):
			r.holdLocked(e, true)
		}
	})
}

func (shared *sharedRead) wait(ctx context.Context) (*store.Entry, error) {
	select {
	case <-shared.done:
		return shared.entry, cmp.Or(ctx.Err(), shared.err)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
