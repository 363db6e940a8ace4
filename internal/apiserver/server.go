// Package apiserver is a Kubernetes API server that runs in process, behind an
// [http.RoundTripper]. It opens no sockets, so it runs on the virtual time of
// testing/synctest.
//
//	request -> faults -> RBAC -> backend -> journal -> watches
//
// A Server parses requests, injects faults, checks rights, serves discovery and
// encodes answers. The backend is either the package's own store, which follows a real
// server's rules, or client-go's fake clientset with a store beside it. Both record changes in
// the journal, from which watches are served.
//
// Objects are unstructured inside, and never change once they are in the
// journal, so they are encoded outside the lock.
package apiserver

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	k8stesting "k8s.io/client-go/testing"

	"github.com/reconq/reconq/internal/probe"
)

// Options configure a Server. The zero value gives an empty server of the
// built-in resources.
type Options struct {
	// Scheme has the Go types of custom resources, for Objects and for Fake.
	Scheme *runtime.Scheme
	// Resources are served beside the built-in ones.
	Resources []Resource
	// Objects exist from the start, with their status and metadata as given.
	Objects []runtime.Object
	// Files are manifests, or folders of them, whose objects also exist from the start.
	Files []string
	// Fake, if set, holds the objects and answers the requests, for the kinds that it knows.
	Fake k8stesting.FakeClient
	// NoStreamingLists refuses streaming lists, as a server without the feature does.
	NoStreamingLists bool
	// Repeatable makes UIDs and generated names the same in each server that is sent the same requests.
	Repeatable bool
	// OnWrite is called after each request to write, on the caller's goroutine.
	OnWrite func(Write)
	// Hooks are called for the objects that Fake does not hold.
	Hooks
}

// A backend holds the objects.
type backend interface {
	// seed adds an object that exists from the start.
	seed(seed) error
	// policy returns the RBAC objects.
	policy() (*policy, error)
	// list returns one page of a collection.
	list(req *request) (*page, error)
	// watch starts to feed w.
	watch(req *request, w *watcher) error
	// do answers any other request, with an object or a Status.
	do(req *request) (runtime.Object, error)
	// flush brings the journal up to date.
	flush()
	close()
}

// A Server is an API server. Its methods may be called concurrently.
type Server struct {
	catalog   *catalog
	journal   *journal
	backend   backend
	faults    faults
	streaming bool
	onWrite   func(Write)
	arrivals  atomic.Uint64
}

// New returns a server that is ready for requests. Close it after use.
func New(opts Options) (*Server, error) {
	catalog, err := newCatalog(opts.Scheme, opts.Resources)
	if err != nil {
		return nil, err
	}
	s := &Server{catalog: catalog, journal: newJournal(), onWrite: opts.OnWrite}
	s.journal.ids.repeatable = opts.Repeatable
	if opts.Fake != nil {
		s.backend = &splitBackend{fakeBackend: newFakeBackend(opts.Fake, catalog, s.journal), store: newStore(catalog, s.journal, opts.Hooks)}
	} else {
		s.backend = newStore(catalog, s.journal, opts.Hooks)
		s.streaming = !opts.NoStreamingLists
	}
	if err := s.populate(opts.Files, opts.Objects); err != nil {
		return nil, err
	}
	return s, nil
}

// Config returns a new, unthrottled configuration for clients of the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://apiserver.invalid", Transport: s, QPS: -1}
}

// Probe returns the count of work that the server shares with its informers.
func (s *Server) Probe() *probe.Probe { return s.journal.probe }

// Wait is [probe.Probe.Wait], but first counts what no request announced: changes
// made directly to the fake clientset, and watches that were cancelled.
func (s *Server) Wait(ctx context.Context) (begun uint64, err error) {
	s.backend.flush()
	s.journal.eachWatcher(nil, func(w *watcher) {
		if w.req.ctx.Err() != nil {
			w.cut()
		}
	})
	return s.Probe().Wait(ctx)
}

var errClosed = errors.New("the test cluster is closed")

// Close ends every watch. Later requests fail.
func (s *Server) Close() {
	s.journal.close()
	s.backend.close()
}

// RoundTrip answers one request.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if s.journal.closed.Load() {
		return nil, errClosed
	}
	s.Probe().Begin()
	defer s.Probe().End()

	arrival := s.arrivals.Add(1)
	req, malformed := s.parse(r)
	resp, err := s.answer(req, r.Header, malformed)
	if resp != nil {
		resp.Request = r
		addWarnings(resp.Header, req.warnings)
	}
	if s.onWrite != nil && req.writes() {
		s.onWrite(describeWrite(arrival, req, resp))
	}
	return resp, err
}

// answer puts faults and RBAC first: a broken network or a missing right hides whatever
// else is wrong with a request.
func (s *Server) answer(req *request, header http.Header, malformed error) (*http.Response, error) {
	err := s.faults.match(req)
	if err != nil && !isStatus(err) {
		return nil, err
	}
	if err == nil {
		err = s.authorize(req, header)
	}
	if err == nil {
		err = malformed
	}
	if err != nil {
		return req.format.failure(err), nil
	}
	resp, err := s.dispatch(req)
	if err != nil {
		return req.format.failure(err), nil
	}
	return resp, nil
}

func (s *Server) dispatch(req *request) (*http.Response, error) {
	switch req.verb {
	case verbDiscovery:
		return s.catalog.discover(req.path)
	case verbWatch:
		w := newWatcher(s.journal, req)
		if err := s.backend.watch(req, w); err != nil {
			return nil, err
		}
		return response(http.StatusOK, req.format.streamType(), w), nil
	case verbList:
		page, err := s.backend.list(req)
		if err != nil {
			return nil, err
		}
		return req.format.respond(http.StatusOK, page.object(req.res))
	default:
		obj, err := s.backend.do(req)
		if err != nil {
			return nil, err
		}
		if req.verb == verbCreate || req.created {
			return req.format.respond(http.StatusCreated, obj)
		}
		return req.format.respond(http.StatusOK, obj)
	}
}
