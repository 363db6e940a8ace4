package informer

import (
	"context"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// An Index finds an informer's objects by keys of your choosing.
type Index[T Object, K comparable] struct {
	index *cache.Index
}

// NewIndex indexes i's objects, present and future, under the keys that the function gives for each. The
// function must depend on the object alone, and must neither block nor write to the cluster. If the function
// panics, the object counts as unreadable in this index until it changes. A key that cannot be compared is
// logged and left out.
func NewIndex[T Object, K comparable](i *Informer[T], keys func(T) []K) *Index[T, K] {
	if i == nil || keys == nil {
		panic("informer: NewIndex needs an informer and a function")
	}
	return &Index[T, K]{index: i.view.NewIndex(func(obj api.Object) []any {
		typed := keys(obj.(T))
		boxed := make([]any, len(typed))
		for n, k := range typed {
			boxed[n] = k
		}
		return boxed
	})}
}

// Lookup returns the objects under k, with the order and the errors of List. An
// unreadable object makes it ErrIncomplete if k was among its last keys, or if it has
// never been indexed.
func (x *Index[T, K]) Lookup(k K) ([]T, error) {
	return allAs[T](x.index.Lookup(k))
}

// Fetch is Lookup that subscribes, as Informer.Fetch does: the running key is
// queued again when an object under k changes, arrives or leaves.
func (x *Index[T, K]) Fetch(ctx context.Context, k K) ([]T, error) {
	return allAs[T](x.index.Fetch(ctx, k))
}
