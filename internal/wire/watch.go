package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// An Event is one watch event. Its data is valid only until the next.
type Event struct {
	Type watch.EventType
	Object
}

// ReadWatch yields the events of a watch until the response ends or breaks off,
// after which the watch may be resumed. It ends with an error only if the server
// sent one, or sent something that is not an event.
func ReadWatch(body io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		connection := &tripwire{Reader: body}
		r := newReader(connection)
		// A protobuf frame starts with its length, whose first byte is small.
		next := r.jsonEvent
		if start, _ := r.Peek(1); len(start) == 1 && start[0] <= MaxObjectSize>>24 {
			next = r.protoEvent
		}
		for {
			event, err := next()
			if err != nil && connection.endedWith(err) {
				return
			}
			if err == nil {
				err = event.check()
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

func (r *reader) jsonEvent() (Event, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	err := r.value(&event)
	return Event{event.Type, Object{Data: event.Object}}, err
}

// protoEvent reads a length and a metav1.WatchEvent, whose object is a whole
// response body inside a runtime.RawExtension.
func (r *reader) protoEvent() (Event, error) {
	frame, err := r.bytes(4)
	if err == nil {
		frame, err = r.bytes(uint64(binary.BigEndian.Uint32(frame)))
	}
	if err != nil {
		return Event{}, err
	}
	typ, err1 := field(frame, 1)
	extension, err2 := field(frame, 2)
	body, err3 := field(extension, 1)
	object, err4 := Unwrap(body)
	return Event{watch.EventType(typ), object}, errors.Join(err1, err2, err3, err4)
}

func (e Event) check() error {
	switch e.Type {
	case watch.Added, watch.Modified, watch.Deleted, watch.Bookmark:
		return nil
	case watch.Error:
		var status metav1.Status
		if err := e.Decode(&status); err != nil {
			return err
		}
		return &apierrors.StatusError{ErrStatus: status}
	}
	return errors.New("the server sent a watch event of no known type")
}

// A tripwire remembers the error that ended a response.
type tripwire struct {
	io.Reader
	err error
}

func (t *tripwire) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if err != nil {
		t.err = err
	}
	return n, err
}

func (t *tripwire) endedWith(err error) bool {
	return t.err != nil && (errors.Is(err, t.err) || errors.Is(err, io.ErrUnexpectedEOF))
}
