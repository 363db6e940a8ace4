package informer

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// A target names a resource as the user did: by its kind or by its plural.
type target struct {
	schema.GroupVersion
	kind, plural string
}

func targetOfKind(k schema.GroupVersionKind) target {
	return target{GroupVersion: k.GroupVersion(), kind: k.Kind}
}

func (t target) is(r *resource) bool {
	return t.GroupVersion == r.GroupVersion && (t.kind == r.kind || t.plural == r.plural)
}

// String is the plural with its group, as in RBAC. For a kind that has not been
// discovered, the plural is a guess.
func (t target) String() string {
	if t.plural == "" {
		guess, _ := meta.UnsafeGuessKindToResource(t.WithKind(t.kind))
		t.plural = guess.Resource
	}
	return t.WithResource(t.plural).GroupResource().String()
}

// A resource is a target that the server has confirmed, with both its names.
type resource struct {
	target
	namespaced   bool
	subresources []string
}

func (r *resource) gvk() schema.GroupVersionKind { return r.WithKind(r.kind) }

// A catalog remembers discovery until a resource turns out to be missing. It asks
// for one group version at a time: client-go's mappers fetch them all, and fail or
// stall with any broken aggregated API.
type catalog struct {
	mu     sync.Mutex
	served map[schema.GroupVersion][]*resource
}

func (c *catalog) find(t target) *resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	return findResource(c.served[t.GroupVersion], t)
}

func (c *catalog) set(gv schema.GroupVersion, served []*resource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.served == nil {
		c.served = map[schema.GroupVersion][]*resource{}
	}
	if c.served[gv] = served; served == nil {
		delete(c.served, gv)
	}
}

func findResource(served []*resource, t target) *resource {
	for _, r := range served {
		if t.is(r) {
			return r
		}
	}
	return nil
}

// ResourceFor asks the server for the resource and scope of a kind. Every call is
// a request. The error wraps ErrNotServed if the server has no such kind in that
// version.
func (c *Client) ResourceFor(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	r, err := c.discover(ctx, targetOfKind(kind))
	if err != nil {
		return nil, fmt.Errorf("kind %s: %w", kind.GroupKind(), err)
	}
	mapping := &meta.RESTMapping{Resource: r.WithResource(r.plural), GroupVersionKind: kind, Scope: meta.RESTScopeRoot}
	if r.namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping, nil
}

func (c *Client) resolve(ctx context.Context, t target) (*resource, error) {
	if r := c.catalog.find(t); r != nil {
		return r, nil
	}
	return c.discover(ctx, t)
}

func (c *Client) discover(ctx context.Context, t target) (*resource, error) {
	if err := t.validate(); err != nil {
		return nil, err
	}
	var list metav1.APIResourceList
	body, err := do(ctx, c.rest.Get().AbsPath(apiPath(t.GroupVersion)).MaxRetries(0))
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discovering %s: %w", t.GroupVersion, err)
	}
	served := resourcesIn(t.GroupVersion, list)
	c.catalog.set(t.GroupVersion, served)
	if r := findResource(served, t); r != nil {
		return r, nil
	}
	return nil, t.notServed()
}

func resourcesIn(gv schema.GroupVersion, list metav1.APIResourceList) (served []*resource) {
	subresources := map[string][]string{}
	for _, r := range list.APIResources {
		if plural, name, ok := strings.Cut(r.Name, "/"); ok {
			subresources[plural] = append(subresources[plural], name)
		} else {
			served = append(served, &resource{target: target{gv, r.Kind, r.Name}, namespaced: r.Namespaced})
		}
	}
	for _, r := range served {
		r.subresources = subresources[r.plural]
	}
	return served
}

func (t target) notServed() error {
	return fmt.Errorf("version %s is %w", t.Version, ErrNotServed)
}

func (t target) validate() error {
	if t.Version == "" || t.kind+t.plural == "" {
		return misusef("a resource needs a version and a name, but has %q and %q", t.Version, t.kind+t.plural)
	}
	for _, segment := range []string{t.Group, t.Version} {
		if problems := rest.IsValidPathSegmentName(segment); len(problems) > 0 {
			return misusef("the API group or version %q %s", segment, problems[0])
		}
	}
	return nil
}

func apiPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}
