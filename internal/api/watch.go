package api

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// An Event is one watch event. Its data is valid only until the next is read.
type Event struct {
	Type   watch.EventType
	Object Raw
}

// A Watch is an open watch, for one goroutine to read and close.
type Watch struct {
	body   *body
	reader *reader
}

// TimeoutSlack is how long a watch may outlast its timeout before it counts as silent.
const TimeoutSlack = 30 * time.Second

// headerPatienceKey is the context key of how long a response's headers may take, in place
// of the transport's usual patience.
type headerPatienceKey struct{}

// Watch opens a watch. Like client-go's watches, it skips the rate limiter. Some proxies hold back a
// response's headers until the first event. So unless the watch starts with a list, Watch waits for the
// headers for as long as the watch may last.
func (c *Conn) Watch(ctx context.Context, q Query, opts metav1.ListOptions) (*Watch, error) {
	opts.Watch = true
	if opts.TimeoutSeconds != nil && opts.SendInitialEvents == nil {
		ctx = context.WithValue(ctx, headerPatienceKey{}, time.Duration(*opts.TimeoutSeconds)*time.Second+TimeoutSlack)
	}
	b, err := open(ctx, c.request(q, opts).Throttle(nil))
	if err != nil {
		return nil, err
	}
	return &Watch{body: b, reader: &reader{in: b}}, nil
}

// Close ends the watch.
func (w *Watch) Close() { _ = w.body.Close() }

// Next returns the next event. The error is io.EOF if the response has ended or broken off, and the watch
// may then be resumed. The error wraps ErrSilent if nothing arrived within patience. Any other error was
// sent by the server, or says that the response is malformed.
func (w *Watch) Next(patience time.Duration) (Event, error) {
	w.body.patience = patience
	read := w.reader.jsonEvent
	if isProto(w.body.contentType) {
		read = w.reader.protoEvent
	}
	event, err := read()
	switch ended := w.body.ended; {
	case err == nil:
		return event, event.check()
	case errors.Is(ended, ErrSilent):
		return Event{}, ended
	case ended != nil && (errors.Is(err, ended) || errors.Is(err, io.ErrUnexpectedEOF)):
		return Event{}, io.EOF
	}
	return Event{}, err
}

// protoEvent reads a length and a metav1.WatchEvent, whose object is a whole
// response body inside a runtime.RawExtension.
func (r *reader) protoEvent() (Event, error) {
	length, err := r.bytes(4)
	if err != nil {
		return Event{}, err
	}
	frame, err := r.bytes(uint64(binary.BigEndian.Uint32(length)))
	if err != nil {
		return Event{}, err
	}
	name, nameErr := fieldAt(frame, eventTypeField)
	body, bodyErr := fieldAt(frame, extensionField, rawField)
	if nameErr != nil || bodyErr != nil {
		return Event{}, errMalformedProto
	}
	object, _, err := openEnvelope(body)
	return Event{Type: watch.EventType(name), Object: object}, err
}

// check turns an error event into an error.
func (e Event) check() error {
	switch e.Type {
	case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
		return nil
	case watch.Error:
		var status metav1.Status
		if err := e.Object.Decode(&status); err != nil {
			return err
		}
		return withMessage(&apierrors.StatusError{ErrStatus: status})
	}
	return errors.New("the server sent a watch event of no known type")
}
