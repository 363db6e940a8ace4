package informer

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A spec is what two informers of one type must agree on to share a source.
type spec struct {
	target
	options
	namespace, labelSelector, fieldSelector string
	perNamespace                            *Namespaces // from NewNamespaces
}

// A sourceUse counts the informers on a *source[T].
type sourceUse struct {
	source any
	users  int
}

// share returns the source that an informer is to use: an equal one if there is
// one, and otherwise fresh, which it opens.
func share[T Object](fresh *source[T]) *source[T] {
	c := fresh.client
	c.mu.Lock()
	for i, use := range c.sources {
		if s, ok := use.source.(*source[T]); ok && s.spec == fresh.spec && s.transform == nil && fresh.transform == nil {
			c.sources[i].users++
			c.mu.Unlock()
			return s
		}
	}
	c.sources = append(c.sources, sourceUse{fresh, 1})
	if fresh.transform != nil && !fresh.private {
		c.trimmed[shapeOf[T](fresh.target)] = true
	}
	c.mu.Unlock()
	fresh.open()
	return fresh
}

// release undoes share. The last user closes the source.
func (s *source[T]) release() {
	c := s.client
	c.mu.Lock()
	i := slices.IndexFunc(c.sources, func(use sourceUse) bool { return use.source == s })
	c.sources[i].users--
	last := c.sources[i].users == 0
	if last {
		c.sources = slices.Delete(c.sources, i, i+1)
	}
	c.mu.Unlock()
	if last {
		s.close()
	}
}

// sourcesOf returns the sources that hold r as T.
func sourcesOf[T Object](c *Client, r *resource) (found []*source[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, use := range c.sources {
		if s, ok := use.source.(*source[T]); ok && s.is(r) {
			found = append(found, s)
		}
	}
	return found
}

// A shape is a resource as one Go type holds it.
type shape struct {
	goType   reflect.Type
	resource schema.GroupResource // only where the type does not imply it
}

func shapeOf[T Object](t target) shape {
	s := shape{goType: reflect.TypeFor[T]()}
	if formOf[T]().generic() {
		s.resource = schema.GroupResource{Group: t.Group, Resource: t.plural}
	}
	return s
}

// trims reports whether a T of this resource may have come through a Transform.
func trims[T Object](c *Client, r *resource) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.trimmed[shapeOf[T](r.target)]
}
