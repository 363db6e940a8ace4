package apiserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A Fault fails the requests that it matches. Package informertest documents the fields.
type Fault struct {
	Verb, Resource  string
	Namespace, Name string
	Times           int
	Err             error
}

var errInjected = apierrors.NewInternalError(errors.New("injected fault"))

// Fail adds a fault. Where several match, the oldest applies.
func (s *Server) Fail(f Fault) (lift func(), err error) {
	if f.Verb != "" && !slices.Contains(verbs, f.Verb) {
		return nil, fmt.Errorf("fault: verb %q is not one of %v", f.Verb, verbs)
	}
	if err := s.CheckServed(f.Resource); f.Resource != "" && err != nil {
		return nil, fmt.Errorf("fault: %w", err)
	}
	if f.Times < 0 {
		return nil, fmt.Errorf("fault: Times is negative: %d", f.Times)
	}
	if f.Err == nil {
		f.Err = errInjected
	}
	return s.faults.add(&f), nil
}

// CheckServed returns an error unless name is a plural or a subresource that is served.
func (s *Server) CheckServed(name string) error {
	plural, sub, _ := strings.Cut(name, "/")
	_, isStore := s.backend.(*store) // A fake's reactors may answer any subresource.
	if len(s.catalog.all(func(r *resource) bool { return r.Resource == plural && (!isStore || r.verbs(sub) != nil) })) == 0 {
		return fmt.Errorf("the resource %q is not served", name)
	}
	return nil
}

type faults struct {
	mu     sync.Mutex
	active []*Fault
}

func (fs *faults) add(f *Fault) (lift func()) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.active = append(fs.active, f)
	return func() {
		fs.mu.Lock()
		defer fs.mu.Unlock()
		fs.active = slices.DeleteFunc(fs.active, func(other *Fault) bool { return other == f })
	}
}

// match returns the error of the first fault that matches, if any, and counts the request against its Times.
func (fs *faults) match(req *request) error {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	for i, f := range fs.active {
		if !f.matches(req) {
			continue
		}
		if f.Times == 1 {
			fs.active = slices.Delete(fs.active, i, i+1)
		} else if f.Times > 1 {
			f.Times--
		}
		return f.Err
	}
	return nil
}

func (f *Fault) matches(req *request) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return (is(f.Verb, req.verb) || f.Verb == verbList && req.streamsList()) &&
		(is(f.Resource, req.plural) || f.Resource == req.plural+"/"+req.subresource) &&
		is(f.Namespace, req.namespace) && is(f.Name, req.name)
}
