package bridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/informer"
)

// isUninstalled reports whether a read failed with err because the informer's CRD has been deleted. The kind
// then has no objects, so the read can report them absent, and a clean-up can finish. isUninstalled is false
// if the CRD has only stopped serving the informer's version, because the objects then still exist.
func (i *kindInformer) isUninstalled(ctx context.Context, err error) bool {
	return errors.Is(err, informer.ErrNotServed) && i.cache.catalog.lacks(ctx, i.kind.GroupKind())
}

// catalogMemory is how long an answer is remembered, so that reads do not become requests.
const catalogMemory = 5 * time.Second

// A catalog asks the server whether it has a kind in any version. The manager's RESTMapper cannot
// say, because it never forgets a kind.
type catalog struct {
	client    *informer.Client
	discovery rest.Interface
	answers   *utilcache.Expiring // from a GroupKind to the result of lacks
}

func newCatalog(c *informer.Client) (*catalog, error) {
	d, err := discovery.NewDiscoveryClientForConfig(c.Config())
	if err != nil {
		return nil, fmt.Errorf("bridge: %w", err)
	}
	return &catalog{client: c, discovery: d.RESTClient(), answers: utilcache.NewExpiring()}, nil
}

// lacks reports whether the server is known to serve no version of the kind.
func (c *catalog) lacks(ctx context.Context, kind schema.GroupKind) bool {
	if answer, ok := c.answers.Get(kind); ok {
		return answer.(bool)
	}
	answer := c.ask(ctx, kind)
	if ctx.Err() == nil {
		c.answers.Set(kind, answer, catalogMemory)
	}
	return answer
}

func (c *catalog) ask(ctx context.Context, kind schema.GroupKind) (lacks bool) {
	var list metav1.APIGroupList
	if err := c.discovery.Get().AbsPath("/apis").Do(ctx).Into(&list); err != nil {
		return false
	}
	for _, group := range list.Groups {
		if group.Name != kind.Group {
			continue
		}
		for _, v := range group.Versions {
			if _, err := c.client.ResourceFor(ctx, kind.WithVersion(v.Version)); !errors.Is(err, informer.ErrNotServed) {
				return false
			}
		}
	}
	return true
}
