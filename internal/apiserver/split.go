package apiserver

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A splitBackend is a fake clientset, with a store beside it for the kinds that the
// fake has no Go type for, such as CRDs and their objects.
type splitBackend struct {
	*fakeBackend
	store   *store
	holders sync.Map // the backend of each schema.GroupVersionKind
}

func (b *splitBackend) holder(res *resource) backend {
	if known, ok := b.holders.Load(res.kind); ok {
		return known.(backend)
	}
	var holder backend = b.fakeBackend
	_, err := b.client.Tracker().List(res.GroupVersionResource, res.kind, metav1.NamespaceAll)
	if runtime.IsNotRegisteredError(err) && !res.has(notStored) { // A review has no list type, and only a reactor can answer it.
		holder = b.store
	}
	b.holders.Store(res.kind, holder)
	return holder
}

func (b *splitBackend) seed(s seed) error { return b.holder(s.res).seed(s) }
func (b *splitBackend) policy() (*policy, error) {
	return b.holder(builtIns()[roles.WithVersion("v1")]).policy()
}
func (b *splitBackend) list(req *request) (*page, error)        { return b.holder(req.res).list(req) }
func (b *splitBackend) watch(req *request, w *watcher) error    { return b.holder(req.res).watch(req, w) }
func (b *splitBackend) do(req *request) (runtime.Object, error) { return b.holder(req.res).do(req) }
