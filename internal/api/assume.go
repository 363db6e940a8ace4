package api

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
)

// Assume records a resource that a program's own RESTMapper has named, and returns its Target. Lists and
// watches of the resource then need no discovery. Other requests prefer discovery, because a mapping has no
// verbs or subresources, and use the mapping if discovery fails.
func (c *Conn) Assume(m *meta.RESTMapping) Target {
	t := Target{GroupVersion: m.Resource.GroupVersion(), Kind: m.GroupVersionKind.Kind, Plural: m.Resource.Resource}
	r := &Resource{Target: t, Namespaced: m.Scope.Name() == meta.RESTScopeNameNamespace}
	gv := c.catalog.of(t.GroupVersion)
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(gv.assumed.Load().resources), t.Names)
	gv.assumed.Store(&Discovery{resources: slices.Insert(others, 0, r)})
	return t
}
