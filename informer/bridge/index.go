package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
)

// A field selector finds its index and its key under the names that controller-runtime uses, so
// it also finds an index that a program has given to AddIndexers under those names.
const fieldPrefix, anyNamespace = "field:", "__all_namespaces"

func fieldKey(namespace, value string) string { return cmp.Or(namespace, anyNamespace) + "/" + value }

// An index is one index function on each of an informer's watches.
type index struct {
	keys    func(informer.Object) []string
	byWatch map[*watch]*informer.Index[informer.Object, string]
}

func (c *informerCache) IndexField(ctx context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	i, err := c.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	return i.AddIndexers(toolscache.Indexers{fieldPrefix + field: func(item any) (keys []string, _ error) {
		obj := item.(client.Object)
		for _, value := range values(obj) {
			keys = append(keys, fieldKey("", value))
			if obj.GetNamespace() != "" {
				keys = append(keys, fieldKey(obj.GetNamespace(), value))
			}
		}
		return keys, nil
	}})
}

func (i *kindInformer) AddIndexers(indexers toolscache.Indexers) error {
	if i.IsStopped() {
		return fmt.Errorf("bridge: %s: indexer was not added because it has stopped already", i.kind.Kind)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for name := range indexers {
		if i.indexes[name] != nil { // Programs look for client-go's first two words.
			return fmt.Errorf("indexer conflict: %s already has the index %q", i.kind.Kind, name)
		}
	}
	for name, keys := range indexers {
		x := &index{keys: adaptIndexFunc(keys), byWatch: map[*watch]*informer.Index[informer.Object, string]{}}
		for _, w := range i.watches {
			x.byWatch[w] = informer.NewIndex(w.Informer, x.keys)
		}
		i.indexes[name] = x
	}
	return nil
}

// adaptIndexFunc turns a failure into a panic, which makes that one object unreadable in the index.
// Like adaptTransform, it makes one call at a time.
func adaptIndexFunc(f toolscache.IndexFunc) func(informer.Object) []string {
	var mu sync.Mutex
	return func(obj informer.Object) []string {
		mu.Lock()
		defer mu.Unlock()
		keys, err := f(obj)
		if err != nil {
			panic(err)
		}
		return keys
	}
}

var errInexact = errors.New("bridge: non-exact field matches are not supported by the cache")

// A query is what a list selects.
type query struct {
	namespace string
	labels    labels.Selector
	terms     []term
}

// A term is one requirement of a field selector.
type term struct {
	index *index
	key   string
}

func (i *kindInformer) queryOf(o *client.ListOptions) (query, error) {
	q := query{namespace: o.Namespace, labels: cmp.Or(o.LabelSelector, labels.Everything())}
	if o.FieldSelector == nil {
		return q, nil
	}
	if o.FieldSelector.Empty() {
		return q, fmt.Errorf("%w: leave out the empty field selector", errInexact)
	}
	i.mu.RLock()
	defer i.mu.RUnlock()
	for n, r := range o.FieldSelector.Requirements() {
		x := i.indexes[fieldPrefix+r.Field]
		if r.Operator != selection.Equals && r.Operator != selection.DoubleEquals {
			return q, fmt.Errorf("%w: select the field %q by equality, or filter the list yourself", errInexact, r.Field)
		}
		if x == nil {
			word := "index"
			if n == 0 { // controller-runtime leaves the first field to client-go, whose error has a capital.
				word = "Index"
			}
			return q, fmt.Errorf("bridge: %s: %s with name %s does not exist: add it with IndexField", i.kind.Kind, word, fieldPrefix+r.Field)
		}
		q.terms = append(q.terms, term{index: x, key: fieldKey(o.Namespace, r.Value)})
	}
	return q, nil
}

// run returns the watch's objects that the query selects, with the errors of reconq's List.
func (q query) run(w *watch) ([]informer.Object, error) {
	if len(q.terms) == 0 {
		return w.List(q.namespace, q.labels)
	}
	unchecked := q.terms[1:]
	found, err := q.terms[0].index.byWatch[w].Lookup(q.terms[0].key)
	if errors.Is(err, informer.ErrIncomplete) && q.namespace != "" {
		// An object that cannot be decoded may have any key, but is in only one namespace.
		found, err = w.List(q.namespace, q.labels)
		unchecked = q.terms
	}
	return slices.DeleteFunc(found, func(obj informer.Object) bool {
		lacks := func(t term) bool { return !slices.Contains(t.index.keys(obj), t.key) }
		return !q.labels.Matches(labels.Set(obj.GetLabels())) || slices.ContainsFunc(unchecked, lacks)
	}), err
}
