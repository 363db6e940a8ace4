package informertest

import (
	"strings"

	"github.com/reconq/reconq/internal/apiserver"
)

// A Fault fails the requests that it matches, before they have any effect. An
// empty field matches every request.
type Fault struct {
	// Verb is get, list, watch, create, update, patch, delete, deletecollection
	// or discovery. A streaming list matches both list and watch. Modify and
	// Apply send a patch, and so does Ensure, even to create a child.
	Verb string
	// Resource is a plural, such as "pods", which covers its subresources, or
	// one subresource, such as "pods/status". One that is not served fails the test.
	Resource string
	// Namespace and Name are those of the request, so a Namespace does not match
	// a list of all namespaces.
	Namespace, Name string
	// Times is how many requests fail. Zero means all, until it is lifted.
	Times int
	// Err is the response if it comes from k8s.io/apimachinery/pkg/api/errors.
	// Any other, such as syscall.ECONNREFUSED, is the connection's error. Nil
	// means a 500.
	Err error
}

// Fail makes requests fail, the test's own included, until f.Times have or lift
// is called. Where several faults match, the oldest applies. Watches that are
// already open go on: end them with [Cluster.CutWatches].
func (c *Cluster) Fail(f Fault) (lift func()) {
	c.t.Helper()
	lift, err := c.server.Fail(apiserver.Fault(f))
	if err != nil {
		c.t.Fatalf("informertest: %v", err)
	}
	return lift
}

// HoldWatches keeps back the events of the named resources, such as "pods", or of
// all if none is named, so that caches fall behind. release delivers them in
// order. The hold covers watches opened meanwhile, but delays no list.
//
// Naming a subresource, or a resource that is not served, fails the test, here and in CutWatches and
// ExpireWatches.
func (c *Cluster) HoldWatches(resources ...string) (release func()) {
	c.t.Helper()
	c.checkServed(resources)
	return c.server.HoldWatches(resources...)
}

// CutWatches ends the open watches of the named resources, or of all, as a
// dropped connection does. Clients resume where they were, and miss nothing.
func (c *Cluster) CutWatches(resources ...string) {
	c.t.Helper()
	c.checkServed(resources)
	c.server.CutWatches(resources...)
}

// ExpireWatches ends the watches of the named resources, or of all, with 410 Gone,
// so that clients have to list again. Events that were held are never delivered.
func (c *Cluster) ExpireWatches(resources ...string) {
	c.t.Helper()
	c.checkServed(resources)
	c.server.ExpireWatches(resources...)
}

// checkServed fails the test for a name that matches no watch, and whose disruption would do nothing.
func (c *Cluster) checkServed(resources []string) {
	c.t.Helper()
	for _, name := range resources {
		if strings.Contains(name, "/") {
			c.t.Errorf("informertest: %q is a subresource, which has no watches: name its resource", name)
		} else if err := c.server.CheckServed(name); err != nil {
			c.t.Errorf("informertest: %v", err)
		}
	}
}
