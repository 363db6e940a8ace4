package bridge_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A transcript holds results and events in words that two runs can have in common. Every field of an
// object is there, but times are left out, and versions and UIDs are numbered as they first appear.
type transcript struct {
	lines     []string
	numbers   map[string]int
	withKinds bool // controller-runtime sets a typed object's kind only when it copies it.
}

func newTranscript(withKinds bool) *transcript {
	return &transcript{numbers: map[string]int{}, withKinds: withKinds}
}

var (
	timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`)
	idPattern   = regexp.MustCompile(`"resourceVersion":"\d+"|[\da-f]{8}-[\da-f-]{27}`)
)

func (t *transcript) note(format string, args ...any) {
	t.lines = append(t.lines, fmt.Sprintf(format, args...))
}

func (t *transcript) scrub(text string) string {
	return idPattern.ReplaceAllStringFunc(timePattern.ReplaceAllString(text, "TIME"), func(id string) string {
		if t.numbers[id] == 0 {
			t.numbers[id] = len(t.numbers) + 1
		}
		return fmt.Sprint("#", t.numbers[id])
	})
}

func (t *transcript) show(original runtime.Object) string {
	obj := original.DeepCopyObject().(client.Object)
	if _, generic := obj.(runtime.Unstructured); !generic && !t.withKinds {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	managed := obj.GetManagedFields() // The server orders them by time.
	slices.SortFunc(managed, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Subresource, b.Subresource))
	})
	obj.SetManagedFields(managed)
	return t.scrub(string(must(json.Marshal(obj))))
}

// noteEvent leaves out two things that the manual lists as differences.
func (t *transcript) noteEvent(sh shape, e event) {
	var shown []string
	for _, obj := range e.objects {
		if sh.form == "typed" { // In controller-runtime, the kind depends on how the object arrived.
			obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		}
		if e.what == "delete" { // The answer to a delete does not say which version removed the object.
			obj.SetResourceVersion("")
		}
		shown = append(shown, t.show(obj))
	}
	t.note("event on %v: %s %s", sh, e.what, shown)
}

// classOf returns what a program can tell of a read's error.
func classOf(err error) string {
	_, notStarted := errors.AsType[*cache.ErrCacheNotStarted](err)
	_, notCached := errors.AsType[*cache.ErrResourceNotCached](err)
	switch {
	case err == nil:
		return "ok"
	case notStarted || notCached || apierrors.IsNotFound(err):
		return err.Error()
	}
	return "failed"
}
