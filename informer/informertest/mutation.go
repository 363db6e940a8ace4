package informertest

import (
	"reflect"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// sharedObjects holds every object that a Shared cache has held, each with a copy that was made before any
// reader got the object. Old versions are kept, since a handler may still hold them.
type sharedObjects struct {
	mu    sync.Mutex
	pairs []sharedObject
}

type sharedObject struct{ shared, original runtime.Object }

func (s *sharedObjects) add(obj runtime.Object) {
	pair := sharedObject{shared: obj, original: obj.DeepCopyObject()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pairs = append(s.pairs, pair)
}

// check reports each change once.
func (s *sharedObjects) check(t testing.TB) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, pair := range s.pairs {
		if reflect.DeepEqual(pair.original, pair.shared) {
			continue
		}
		// There may be no diff: merely printing a Quantity changes its fields.
		if diff := cmp.Diff(pair.original, pair.shared, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
			t.Errorf("informertest: %T %s was changed in a Shared informer's cache; use Modify or DeepCopy (-cached +changed):\n%s",
				pair.shared, nameOf(pair.original), diff)
		}
		s.pairs[i].original = pair.shared.DeepCopyObject()
	}
}

// nameOf returns "namespace/name", or "name", of an object or a tombstone.
func nameOf(obj any) string {
	name, err := cache.DeletionHandlingMetaNamespaceKeyFunc(obj)
	if err != nil {
		return "(" + err.Error() + ")"
	}
	return name
}
