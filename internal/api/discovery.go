package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// A catalog remembers discovery. It asks for one group version at a time, because
// client-go's mappers fetch them all, and fail or stall with any broken aggregated
// API.
type catalog struct {
	mu       sync.Mutex
	versions map[schema.GroupVersion]*groupVersion
}

type groupVersion struct {
	turn  chan struct{} // holds a token while a request is in flight
	begun atomic.Uint64 // counts the requests

	// These are empty at first, and never nil.
	latest  atomic.Pointer[Discovery]
	assumed atomic.Pointer[Discovery] // what Assume has been told
}

// A Discovery is the immutable result of asking the server for one group version.
type Discovery struct {
	resources []*Resource // as last read, even if this request failed
	err       error
	number    uint64 // of the request, as groupVersion.begun counts from 1
}

func (c *catalog) of(gv schema.GroupVersion) *groupVersion {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.versions[gv] == nil {
		c.versions[gv] = &groupVersion{turn: make(chan struct{}, 1)}
		c.versions[gv].latest.Store(new(Discovery))
		c.versions[gv].assumed.Store(new(Discovery))
	}
	return c.versions[gv]
}

// lookup prefers a resource that can be listed. OpenShift's kind Template, for one, is also that of
// processedtemplates, which answer a create and store nothing.
func (d *Discovery) lookup(t Target) (found *Resource) {
	for _, r := range d.resources {
		if t.Names(r) && (found == nil || !found.Allows("list") && r.Allows("list")) {
			found = r
		}
	}
	return found
}

// Find returns the resource, or why the request failed, or ErrNotServed.
func (d *Discovery) Find(t Target) (*Resource, error) {
	if d.err != nil {
		return nil, d.err
	}
	if r := d.lookup(t); r != nil {
		return r, nil
	}
	if len(d.resources) == 0 {
		return nil, fmt.Errorf("version %s is %w", t.Version, ErrNotServed)
	}
	return nil, t.notServed()
}

// Resolve returns the resource, and asks the server only if discovery did not last list it.
func (c *Conn) Resolve(ctx context.Context, t Target) (*Resource, error) {
	gv := c.catalog.of(t.GroupVersion)
	begun := gv.begun.Load()
	r, d, err := c.pollDiscovery(ctx, t, nil)
	if errors.Is(err, ErrNotServed) && d.number <= begun { // That request may predate the resource.
		r, err = c.discoverAfter(ctx, t, d.number).Find(t)
	}
	if assumed := gv.assumed.Load().lookup(t); assumed != nil && err != nil && !errors.Is(err, ErrNotServed) {
		return assumed, nil
	}
	return r, err
}

// Poll is Resolve for a caller that may have to ask again. The caller passes as seen the Discovery that its
// last call returned. Poll sends no request for a resource that was given to Assume.
func (c *Conn) Poll(ctx context.Context, t Target, seen *Discovery) (*Resource, *Discovery, error) {
	gv := c.catalog.of(t.GroupVersion)
	if assumed := gv.assumed.Load().lookup(t); assumed != nil {
		return cmp.Or(gv.latest.Load().lookup(t), assumed), seen, nil
	}
	return c.pollDiscovery(ctx, t, seen)
}

func (c *Conn) pollDiscovery(ctx context.Context, t Target, seen *Discovery) (*Resource, *Discovery, error) {
	last := c.catalog.of(t.GroupVersion).latest.Load()
	if r := last.lookup(t); r != nil {
		return r, seen, nil
	}
	d := c.discoverAfter(ctx, t, cmp.Or(seen, last).number)
	r, err := d.Find(t)
	return r, d, err
}

// Rediscover is Resolve for a caller who doubts what is known. It shares only a request that
// began after the call.
func (c *Conn) Rediscover(ctx context.Context, t Target) (*Resource, error) {
	return c.discoverAfter(ctx, t, c.catalog.of(t.GroupVersion).begun.Load()).Find(t)
}

// Discover returns a Discovery of t's group version that is newer than every result so far.
func (c *Conn) Discover(ctx context.Context, t Target) *Discovery {
	return c.discoverAfter(ctx, t, c.catalog.of(t.GroupVersion).latest.Load().number)
}

// discoverAfter returns the result of a request that is later than the one with the given number. It sends a
// request only if no other caller has fetched such a result, so callers that wait together share their requests.
func (c *Conn) discoverAfter(ctx context.Context, t Target, number uint64) *Discovery {
	if err := t.Validate(); err != nil {
		return &Discovery{err: err}
	}
	gv := c.catalog.of(t.GroupVersion)
	select {
	case gv.turn <- struct{}{}:
		defer func() { <-gv.turn }()
	case <-ctx.Done():
		return &Discovery{err: ctx.Err()}
	}
	last := gv.latest.Load()
	if last.number > number {
		return last
	}
	d := &Discovery{number: gv.begun.Add(1)}
	d.resources, d.err = c.readResources(ctx, t.GroupVersion, len(last.resources)+len(gv.assumed.Load().resources) > 0)
	if d.err != nil {
		d.resources, d.err = last.resources, fmt.Errorf("discovering %s: %w", t.GroupVersion, d.err)
	}
	if ctx.Err() == nil { // A request that its caller cancelled is not shared with other callers.
		gv.latest.Store(d)
	}
	return d
}

// readResources returns no resources for a group version that is not served. A gateway may answer 404 too,
// so if the group version was served before, a 404 counts only when the server's list of groups confirms it.
func (c *Conn) readResources(ctx context.Context, gv schema.GroupVersion, wasServed bool) ([]*Resource, error) {
	var list metav1.APIResourceList
	err := c.getJSON(ctx, pathOf(gv), &list)
	switch {
	case apierrors.IsNotFound(err) && wasServed:
		return nil, c.confirmGone(ctx, gv)
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case list.GroupVersion != gv.String():
		return nil, errors.New("the answer is not its list of resources")
	}

	var served []*Resource
	subresources := map[string][]string{}
	for _, r := range list.APIResources {
		if plural, name, ok := strings.Cut(r.Name, "/"); ok {
			subresources[plural] = append(subresources[plural], name)
			continue
		}
		target := Target{GroupVersion: gv, Kind: r.Kind, Plural: r.Name}
		served = append(served, &Resource{Target: target, Namespaced: r.Namespaced, verbs: r.Verbs})
	}
	for _, r := range served {
		r.subresources = subresources[r.Plural]
	}
	return served, nil
}

// errUnproven does not wrap the 404, which a caller might take for a missing object.
var errUnproven = errors.New("the answer was 404, but the server's list of groups does not confirm that")

// confirmGone returns nil if the server's list of groups lacks gv.
func (c *Conn) confirmGone(ctx context.Context, gv schema.GroupVersion) error {
	if gv.Group == "" {
		return errUnproven // Every server has the core group.
	}
	var list metav1.APIGroupList
	err := c.getJSON(ctx, "/apis", &list)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	listed := slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool {
		return slices.Contains(g.Versions, metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version})
	})
	if listed || list.Kind != "APIGroupList" {
		return errUnproven
	}
	return nil
}

func (c *Conn) getJSON(ctx context.Context, path string, into any) error {
	result := c.requests.Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON).MaxRetries(0).Do(withoutBodyLogs(ctx))
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw() // Its error is the same.
	return json.Unmarshal(body, into)
}
