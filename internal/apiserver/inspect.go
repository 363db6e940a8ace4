package apiserver

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Call describes a request that has not been sent yet.
type Call struct {
	// Resource is zero for discovery.
	Resource schema.GroupResource
	Watches  bool
	// Write is nil unless the request is one. It has no Arrival or Code.
	Write *Write
	// Text tells the request from others, leaving out what a client picks at random.
	Text string
}

// Describe says what a request asks for. It uses up the request's body, and returns a
// copy to send in its place.
func (s *Server) Describe(r *http.Request) (Call, *http.Request, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return Call{}, nil, err
		}
	}
	copied := func() *http.Request {
		c := r.WithContext(r.Context())
		c.Body = io.NopCloser(bytes.NewReader(body))
		return c
	}
	req, _ := s.parse(copied()) // The server will answer a malformed one.
	group, _ := splitGroupVersion(req.path)
	call := Call{Watches: req.verb == verbWatch, Text: fmt.Sprintln(r.URL.Path, req.name, req.verb,
		req.listOptions.LabelSelector, req.listOptions.FieldSelector, r.Header.Get("Accept"), string(body))}
	if req.verb != verbDiscovery {
		call.Resource = schema.GroupResource{Group: group.Group, Resource: req.plural}
	}
	if req.writes() {
		call.Write = new(describeWrite(0, req, nil))
	}
	return call, copied(), nil
}

// A Stored is an object as the server holds it. It must not be changed.
type Stored struct {
	Resource schema.GroupResource
	Object   *unstructured.Unstructured
}

// GeneratedPrefix returns the part of the object's name that was not generated. It reports
// false if the name was given.
func (s Stored) GeneratedPrefix() (string, bool) {
	name := s.Object.GetName()
	prefix := name[:max(0, len(name)-suffixLength)] // A long generateName is cut short.
	return prefix, prefix != "" && strings.HasPrefix(s.Object.GetGenerateName(), prefix)
}

// Objects returns all the objects, in no order.
func (s *Server) Objects() (all []Stored) {
	s.journal.eachTable(nil, func(t *table) {
		for _, obj := range t.objects {
			all = append(all, Stored{t.res.GroupResource(), obj})
		}
	})
	return all
}

// ChangesDuring calls f, and returns what was created, changed or deleted meanwhile, in
// no order. A deleted object is given as it last was.
func (s *Server) ChangesDuring(f func()) (changed []Stored) {
	s.journal.mu.Lock()
	before := s.journal.version
	s.journal.mu.Unlock()
	f()
	s.journal.eachTable(nil, func(t *table) {
		changes, _ := t.since(max(before, t.oldest)) // Only an older version is an error.
		for _, c := range changes {
			changed = append(changed, Stored{t.res.GroupResource(), cmp.Or(c.after, c.before)})
		}
	})
	return changed
}
