package informer

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

// Namespaces is a set of namespaces for Filter.Namespaces, which may change while
// running. When a namespace joins, handlers get an add for each of its objects.
// When it leaves they get deletes, with the reason LeftFilter. One set may serve
// many informers. An empty set matches nothing.
//
// Since an object can leave the set, Informer.Finalize adds no finalizer under it. WithNamespaces
// names a set that never changes.
type Namespaces struct {
	named *cache.NamespaceSet // from NewNamespaces

	// These are from SelectNamespaces.
	client   *Client
	selector labels.Selector
}

// NewNamespaces returns a set of the given names. An informer that uses it opens
// a watch for each, so it needs rights in those namespaces only. One that cannot
// be watched is ErrUnavailable, and makes lists of all of them ErrIncomplete.
func NewNamespaces(names ...string) *Namespaces {
	n := &Namespaces{named: new(cache.NamespaceSet)}
	n.named.Set(names...)
	return n
}

// SelectNamespaces returns, for c's informers, the set of namespaces whose labels match
// s, or of all if s is nil. It needs the right to list and watch namespaces.
//
// An informer that uses it opens one watch on the whole cluster and caches all of
// that, so a namespace joins at once. The set is a cache too, with its own lag. Its watch
// lasts while an open informer uses it, and its failures are that informer's.
func SelectNamespaces(c *Client, s labels.Selector) *Namespaces {
	return &Namespaces{client: c, selector: orEverything(s).DeepCopySelector()}
}

// Set replaces the names. When it returns, reads no longer show the namespaces
// that left, and those that joined are ErrUnavailable until they have synced. A name
// that no namespace can have is the informer's Err, and harms no other. Set panics on a set
// from SelectNamespaces.
func (n *Namespaces) Set(names ...string) {
	if n.named == nil {
		panic("informer: Set is for NewNamespaces; a set from SelectNamespaces follows its selector")
	}
	n.named.Set(names...)
}

func (n *Namespaces) validate(user *Client) error {
	if n.named == nil && n.client != user {
		return api.Misusef("a Filter's Namespaces must come from NewNamespaces, or from SelectNamespaces on the same Client")
	}
	return nil
}

func orEverything(s labels.Selector) labels.Selector {
	if s == nil {
		return labels.Everything()
	}
	return s
}
