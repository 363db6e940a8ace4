package queue

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/event"
	"github.com/reconq/reconq/internal/run"
)

// A cause says why a key was added. The reconciler never sees it. The zero value is a plain Add.
type cause struct {
	source source
	kind   string
	object types.NamespacedName
}

type source uint8

const (
	plainAdd   source = iota
	ownEvent          // on the object that the key names
	otherEvent        // on an object that was mapped to the key
	dependency
	taskReturned // The cause's kind is the name of the task.
)

const (
	maxCauses = 8   // the newest are kept
	maxKinds  = 255 // the most that record.kind can number
)

// String describes an event, a dependency or a task.
func (c cause) String() string {
	what := "event on "
	switch c.source {
	case dependency:
		what = "dependency on "
	case taskReturned:
		what = "task "
	}
	return strings.TrimSpace(what + c.subject())
}

// subject names the object, or is empty if there is none.
func (c cause) subject() string {
	return clip(strings.TrimSpace(c.kind + " " + strings.TrimPrefix(c.object.String(), "/")))
}

func eventRequest(s source, obj metav1.Object) request {
	facts := event.FactsOf(obj)
	req := request{
		priority: unstated, cause: cause{source: s, kind: kindOf(obj), object: nameOf(obj)},
		uid: obj.GetUID(), origins: facts.Origins,
	}
	if s == ownEvent {
		req.coverage, req.deleted = coverageOf(facts), facts.Deleted
	}
	if facts.Initial {
		req.priority = Low
	}
	if !facts.Merged { // The key's own write may be only the last of several changes.
		req.version = versionOf(run.Version{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()})
	}
	return req
}

func nameOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// kindOf returns the kind that obj states, or else the name of its Go type.
func kindOf(obj metav1.Object) string {
	if typed, ok := obj.(interface{ GetObjectKind() schema.ObjectKind }); ok {
		if kind := typed.GetObjectKind().GroupVersionKind().Kind; kind != "" {
			return kind
		}
	}
	t := reflect.TypeOf(obj)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Name()
}

// addCause notes c. The usual causes, a plain Add and an event on the key's own
// object, fit in the record and allocate nothing.
func (q *Queue[K]) addCause(r *record, c *cause) {
	if c.source == plainAdd {
		r.flags |= byAdd
		return
	}
	if c.source == ownEvent {
		if kind := q.kindNumber(c.kind); kind != 0 && (r.kind == 0 || r.kind == kind) {
			r.kind = kind
			return
		}
	}
	d := r.ensureDetail()
	d.causes = appendCause(d.causes, *c)
}

// kindNumber returns kind's place in q.kinds, from 1, or zero if there is no room.
func (q *Queue[K]) kindNumber(kind string) uint8 {
	i := slices.Index(q.kinds, kind)
	if i < 0 && len(q.kinds) < maxKinds {
		i = len(q.kinds)
		q.kinds = append(q.kinds, kind)
	}
	return uint8(i + 1)
}

func appendCause(causes []cause, c cause) []cause {
	switch {
	case slices.Contains(causes, c):
		return causes
	case len(causes) == maxCauses:
		causes = slices.Delete(causes, 0, 1)
	}
	return append(causes, c)
}

func (r *record) clearCauses() {
	r.flags &= inBacklog | forgettable | objectDeleted
	r.kind = 0
	if r.detail != nil {
		r.detail.causes = nil
	}
}
