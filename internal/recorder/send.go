package recorder

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A request whose failure is transient is tried again after 1 second, and then after twice
// as long each time, up to this delay. That is about two minutes in all.
const lastRetryDelay = 64 * time.Second

// sendBacklog is a sender. It ends when the backlog is empty.
func (r *Recorder) sendBacklog() {
	defer r.probe.End()
	for s, event := r.next(nil); s != nil; s, event = r.next(s) {
		err := r.send(s, event)
		for delay := time.Second; isTransient(err) && delay <= lastRetryDelay && r.running.Err() == nil; delay *= 2 {
			r.probe.Sleep(r.running, delay)
			err = r.send(s, event)
		}
		if err != nil {
			r.logLoss(s.identity, err)
		}
	}
}

// next takes back the series that a sender has finished with, if any, and gives the sender another.
// It returns nil if the sender is to end.
func (r *Recorder) next(finished *series) (*series, *eventsv1.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if finished != nil {
		if finished.inFlight = false; finished.dirty {
			r.backlog = append(r.backlog, finished)
		}
	}
	if len(r.backlog) == 0 || r.sending.Err() != nil {
		r.backlog = nil
		r.senderCount--
		return nil, nil
	}
	s := r.popLocked()
	s.inFlight = true
	return s, r.eventOfLocked(s)
}

func (r *Recorder) eventOfLocked(s *series) *eventsv1.Event {
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(s.regarding.Namespace, metav1.NamespaceDefault), Name: s.name},
		EventTime:  metav1.NewMicroTime(s.first), ReportingController: r.controller, ReportingInstance: r.instance,
		Regarding: s.regarding, Type: s.eventType, Reason: s.reason, Action: s.action, Note: s.note,
	}
	if s.related != (corev1.ObjectReference{}) {
		event.Related = new(s.related)
	}
	if s.count > 1 {
		event.Series = &eventsv1.EventSeries{Count: s.count, LastObservedTime: metav1.NewMicroTime(s.last)}
	}
	return event
}

// send creates the Event, or patches the count of one that is stored. The server may have let a stored
// Event expire, and a create whose reply was lost may have stored one.
func (r *Recorder) send(s *series, event *eventsv1.Event) error {
	if s.stored {
		if err := r.patch(event); !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err := r.client.Events(event.Namespace).Create(r.sending, event, metav1.CreateOptions{})
	s.stored = err == nil || apierrors.IsAlreadyExists(err)
	if apierrors.IsAlreadyExists(err) {
		return r.patch(event)
	}
	return err
}

func (r *Recorder) patch(event *eventsv1.Event) error {
	if event.Series == nil {
		return nil
	}
	patch, err := json.Marshal(map[string]*eventsv1.EventSeries{"series": event.Series})
	if err == nil {
		_, err = r.client.Events(event.Namespace).Patch(r.sending, event.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// isTransient reports whether a request got no answer, or the answer that the server is busy, unavailable
// or out of time. A 500 does not count, because that is also how the server refuses a request that it can never store.
func isTransient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code == http.StatusTooManyRequests || status.ErrStatus.Code > http.StatusInternalServerError
	}
	return err != nil
}
