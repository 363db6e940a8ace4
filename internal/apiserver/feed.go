package apiserver

import (
	"fmt"
	"math"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// A feed is a goroutine that empties one of a fake clientset's watches.
type feed struct {
	source  watch.Interface
	flushes chan chan struct{}
	done    chan struct{}
}

// startFeed passes each event to handle until the source ends or stop is closed,
// and then calls end. The backend's lock is held.
func (f *fakeBackend) startFeed(source watch.Interface, stop <-chan struct{}, handle func(watch.Event), end func()) {
	fd := &feed{source: source, flushes: make(chan chan struct{}), done: make(chan struct{})}
	f.feeds = append(f.feeds, fd)
	go func() {
		defer close(fd.done)
		defer end()
		defer source.Stop()
		events := source.ResultChan()
		for {
			select {
			case event, open := <-events:
				if !open {
					return
				}
				handle(event)
			case flushed := <-fd.flushes:
				for range len(events) {
					handle(<-events)
				}
				close(flushed)
			case <-stop:
				return
			}
		}
	}()
}

// flush returns once the feeds have handled every event sent before the call.
func (f *fakeBackend) flush() {
	for _, fd := range f.running() {
		flushed := make(chan struct{})
		select {
		case fd.flushes <- flushed:
			<-flushed
		case <-fd.done:
		}
	}
}

func (f *fakeBackend) running() []*feed {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeds = slices.DeleteFunc(f.feeds, func(fd *feed) bool {
		select {
		case <-fd.done:
			return true
		default:
			return false
		}
	})
	return slices.Clone(f.feeds)
}

func (f *fakeBackend) close() {
	for _, fd := range f.running() {
		fd.source.Stop()
		<-fd.done
	}
	// The clientset, and so flush, may outlive the synctest bubble of the feeds.
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeds = nil
}

// mirror makes the journal follow a resource, and returns its current version.
func (f *fakeBackend) mirror(res *resource) (version uint64, err error) {
	if err := f.startMirror(res); err != nil {
		return 0, fmt.Errorf("the fake clientset cannot serve %s: %w", res.GroupResource(), err)
	}
	f.flush()
	f.journal.mu.Lock()
	defer f.journal.mu.Unlock()
	return f.journal.version, nil
}

// changesSince returns a mirrored resource's changes after a version, and the current version.
func (f *fakeBackend) changesSince(res *resource, version uint64) (_ []change, current uint64, _ error) {
	f.flush()
	f.journal.mu.Lock()
	defer f.journal.mu.Unlock()
	changes, err := f.journal.table(res).since(version)
	return slices.Clone(changes), f.journal.version, err
}

func (f *fakeBackend) startMirror(res *resource) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	j, gvr := f.journal, res.GroupVersionResource
	if j.closed.Load() {
		return errClosed
	}
	if f.mirrors[gvr] {
		return nil
	}
	source, err := f.client.Tracker().Watch(gvr, "")
	if err != nil {
		return err
	}

	// The feed starts before the list is taken, so that the fake's watch cannot overflow. For an object that the
	// feed has handled in the meantime, the feed's state is used in place of the list's.
	touched := map[key]bool{}
	f.startFeed(source, nil, func(event watch.Event) {
		obj, err := toObject(event.Object, res.kind)
		if err != nil {
			return // A list of the resource fails in the same way, and reports the error.
		}
		k := keyOf(obj)
		j.mu.Lock()
		defer j.mu.Unlock()
		if touched != nil {
			touched[k] = true
		}
		if event.Type == watch.Deleted {
			obj = nil
		}
		j.record(j.table(res), k, obj)
	}, func() {})

	items, err := f.tracked(res)
	if err != nil {
		source.Stop()
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, obj := range items {
		if !touched[keyOf(obj)] {
			j.record(j.table(res), keyOf(obj), obj)
		}
	}
	touched, f.mirrors[gvr] = nil, true
	return nil
}

// relay feeds w from a watch that one of the user's reactors returned, instead of
// from the journal. The events are passed on as they are.
func (f *fakeBackend) relay(source watch.Interface, w *watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	j := f.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	w.open(math.MaxUint64)

	f.startFeed(source, w.done, func(event watch.Event) {
		j.mu.Lock()
		defer j.mu.Unlock()
		if event.Type == watch.Error {
			w.fail(apierrors.FromObject(event.Object))
		} else if obj, err := toObject(event.Object, w.req.res.kind); err != nil {
			w.fail(err)
		} else {
			w.send(event.Type, obj)
		}
	}, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		w.finish()
	})
}
