package informer

import (
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/wire"
)

// A stream is one watch response, as entries.
type stream struct {
	body    io.Closer
	events  chan watch.Event // unbuffered: see flush
	stopped chan struct{}
}

func (s *stream) ResultChan() <-chan watch.Event { return s.events }

// Stop returns when the stream's goroutine has ended.
func (s *stream) Stop() {
	select {
	case <-s.stopped:
	default:
		close(s.stopped)
		_ = s.body.Close()   // only to end a Read
		for range s.events { //nolint:revive // Drains until the goroutine closes it.
		}
	}
}

func (s *stream) send(t watch.EventType, obj runtime.Object) {
	s.events <- watch.Event{Type: t, Object: obj}
}

// flush returns once the Reflector has stored all that was sent, since it takes
// an event only when it is done with the last.
func (s *stream) flush(version string) {
	s.send(watch.Bookmark, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}})
}

// stream reads body on a new goroutine. initial says that it starts with a list.
func (a *attempt[T]) stream(body io.ReadCloser, initial bool) *stream {
	s := &stream{body: body, events: make(chan watch.Event), stopped: make(chan struct{})}
	a.client.probe.End() // the server counts for us while a watch is open
	go func() {
		defer close(s.events)
		defer a.client.probe.Begin()
		switch listing, err := a.forward(s, body, initial); {
		case listing: // makes the Reflector fall back to a plain list
			s.send(watch.Error, &metav1.Status{Status: metav1.StatusFailure, Message: errNoStream.Error()})
		case err != nil:
			s.flush("") // an attempt that has ended stores nothing more
			a.end(a.explain(err))
		}
	}()
	return s
}

// forward passes events on until the response ends, and reports whether that was
// before the end of its list.
func (a *attempt[T]) forward(s *stream, body io.Reader, listing bool) (bool, error) {
	for event, err := range wire.ReadWatch(body) {
		if err != nil {
			return listing, err
		}
		var version string
		if event.Type == watch.Bookmark {
			m, err := event.Metadata()
			if err != nil {
				return listing, undecodable(err)
			}
			if listing && m.Annotations[metav1.InitialEventsAnnotationKey] == "true" {
				listing, a.watching = false, true // the send orders this before Replace
			}
			version = m.ResourceVersion
			s.send(watch.Bookmark, m)
		} else {
			known := a.known
			if event.Type == watch.Deleted {
				known = func(e *entry[T]) *entry[T] { return e } // its body is not needed
			}
			e, err := a.read(a.ctx, a.resource, event.Object, known)
			if err != nil {
				return listing, err
			}
			if listing && event.Type == watch.Added && e.body == nil {
				continue // rejected by the filter
			}
			version = e.version
			s.send(event.Type, e)
		}
		if a.client.probe != nil && !listing {
			s.flush(version) // the server takes our next Read to mean that we are done
		}
	}
	return listing, nil
}
