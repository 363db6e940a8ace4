package apiserver

import (
	"io"
	"math"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	bookmarkInterval = time.Minute
	defaultTimeout   = 30 * time.Minute
	// lastingInterval is the time between the bookmarks of a lasting watch. It is the shortest
	// timeout that informers ask for, so no informer takes the connection for dead.
	lastingInterval = 5 * time.Minute
)

// A watcher is an open watch, and the body of its response. It has no goroutine:
// Read takes the next event and encodes it, so a slow client delays nobody else.
type watcher struct {
	journal  *journal
	req      *request
	deadline time.Time
	lasting  bool // It goes on past its deadline, unless it is held.
	wake     chan struct{}
	done     chan struct{} // closed by Close
	unread   []byte        // the rest of a frame; only Read uses it

	// Guarded by journal.mu.
	table        *table
	after        uint64        // Changes up to this version are not sent.
	urgent       []watch.Event // sent first, even if held: the initial objects, or an error
	pending      []watch.Event
	nextBookmark time.Time
	ending       bool // The stream ends once the events are sent.
	busy         bool // The probe counts the watch as work in hand.
	closed       bool
}

func newWatcher(j *journal, req *request) *watcher {
	timeout := defaultTimeout
	if seconds := req.listOptions.TimeoutSeconds; seconds != nil && *seconds > 0 {
		timeout = time.Duration(min(*seconds, math.MaxInt32)) * time.Second
	}
	w := &watcher{
		journal:  j,
		req:      req,
		deadline: time.Now().Add(timeout),
		lasting:  j.lastingWatches.Load() && timeout >= lastingInterval,
		wake:     make(chan struct{}, 1),
		done:     make(chan struct{}),
	}
	w.scheduleBookmark()
	return w
}

func (w *watcher) scheduleBookmark() {
	interval := bookmarkInterval
	if w.lasting {
		interval = lastingInterval
	}
	w.nextBookmark = time.Now().Add(interval)
}

// start queues what the request asks for of the past, and opens the watch. The
// journal's lock is held here and in the methods below, up to Read.
func (w *watcher) start() error {
	j, opts := w.journal, &w.req.listOptions
	from, err := j.parseVersion(opts.ResourceVersion)
	if err != nil {
		return err
	}
	if w.req.streamsList() && from > j.version {
		return tooNew(from, j.version)
	}
	w.open(from)

	switch {
	case w.req.streamsList(), from == 0 && opts.SendInitialEvents == nil:
		for _, obj := range w.req.selector.pick(w.table.objects) {
			w.urgent = append(w.urgent, watch.Event{Type: watch.Added, Object: w.req.res.view(obj)})
		}
		if w.req.streamsList() && opts.AllowWatchBookmarks {
			end := w.bookmark(j.version)
			end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
			w.urgent = append(w.urgent, watch.Event{Type: watch.Bookmark, Object: end})
		}
	case from > 0:
		changes, err := w.table.since(from)
		if err != nil {
			w.fail(err)
		}
		for _, c := range changes {
			w.observe(c)
		}
	}
	return nil
}

// open subscribes to the changes after a version.
func (w *watcher) open(after uint64) {
	w.after = after
	w.table = w.journal.table(w.req.res)
	w.table.watchers[w] = struct{}{}
	w.ending = w.journal.closed.Load()
	w.setBusy(true)
}

// observe queues a change as it looks through the watch's selector.
func (w *watcher) observe(c change) {
	if c.version <= w.after {
		return
	}
	switch was, is := w.req.selector.matches(c.before), w.req.selector.matches(c.after); {
	case was && is:
		w.send(watch.Modified, c.after)
	case is:
		w.send(watch.Added, c.after)
	case was:
		last := editable(c.before)
		w.journal.stamp(last, c.version)
		w.send(watch.Deleted, last)
	default:
		return
	}
	// With no version on the object, only a bookmark lets the client resume.
	if w.journal.opaque && w.req.listOptions.AllowWatchBookmarks {
		w.send(watch.Bookmark, w.bookmark(c.version))
	}
}

func (w *watcher) send(what watch.EventType, obj *object) {
	if !w.ending {
		w.pending = append(w.pending, watch.Event{Type: what, Object: w.req.res.view(obj)})
		w.wakeReader()
	}
}

func (w *watcher) bookmark(version uint64) *object {
	obj := &object{}
	obj.SetGroupVersionKind(w.req.res.kind)
	obj.SetResourceVersion(w.journal.formatVersion(version))
	return obj
}

// finish ends the stream after the events that it has.
func (w *watcher) finish() {
	w.ending = true
	w.wakeReader()
}

// cut ends the stream now.
func (w *watcher) cut() {
	w.urgent, w.pending = nil, nil
	w.finish()
}

// fail ends the stream now, with an error event.
func (w *watcher) fail(err error) {
	w.cut()
	w.urgent = []watch.Event{{Type: watch.Error, Object: statusOf(err)}}
}

// wakeReader wakes the reader if there is something for it.
func (w *watcher) wakeReader() {
	if w.closed || len(w.pending) > 0 && w.held() || len(w.pending) == 0 && !w.ending {
		return
	}
	w.setBusy(true)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) setBusy(busy bool) {
	if busy && !w.busy {
		w.journal.probe.Begin()
	} else if w.busy && !busy {
		w.journal.probe.End()
	}
	w.busy = busy
}

// Read blocks until there is an event or the watch ends.
func (w *watcher) Read(p []byte) (int, error) {
	for len(w.unread) == 0 {
		event, wait, err := w.next()
		if err != nil {
			return 0, err
		}
		if wait > 0 {
			select {
			case <-w.wake:
			case <-w.done:
			case <-w.req.ctx.Done():
			case <-time.After(wait):
			}
		} else if w.unread, err = w.req.format.frame(event); err != nil {
			return 0, err
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// next returns the next event if there is one. Otherwise it returns how long to wait before asking again, or
// an error if the watch has ended. A watch that has ended counts as busy until it is closed.
func (w *watcher) next() (event watch.Event, wait time.Duration, err error) {
	w.journal.mu.Lock()
	defer w.journal.mu.Unlock()
	if err := w.req.ctx.Err(); err != nil {
		w.cut()
		return event, 0, err
	}
	if w.closed {
		return event, 0, http.ErrBodyReadAfterClose
	}
	now := time.Now()
	if !now.Before(w.nextBookmark) {
		w.scheduleBookmark()
		if w.req.listOptions.AllowWatchBookmarks && w.after <= w.journal.version {
			w.send(watch.Bookmark, w.bookmark(w.journal.version))
		}
	}
	held := w.held()
	switch {
	case len(w.urgent) > 0:
		event = shift(&w.urgent)
	case len(w.pending) > 0 && !held:
		event = shift(&w.pending)
	case w.lasting && !held && !w.ending:
		wait = w.nextBookmark.Sub(now)
	case len(w.pending) == 0 && w.ending, !now.Before(w.deadline):
		w.cut()
		err = io.EOF
	default:
		wait = min(w.deadline.Sub(now), w.nextBookmark.Sub(now))
	}
	w.setBusy(wait == 0)
	return event, wait, err
}

func shift(events *[]watch.Event) watch.Event {
	first := (*events)[0]
	(*events)[0] = watch.Event{}
	*events = (*events)[1:]
	return first
}

// Close ends the watch. It may be called during Read.
func (w *watcher) Close() error {
	w.journal.mu.Lock()
	defer w.journal.mu.Unlock()
	if w.closed {
		return nil
	}
	w.closed = true
	w.cut()
	delete(w.table.watchers, w)
	close(w.done)
	w.setBusy(false)
	return nil
}
