package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	verbGet              = "get"
	verbList             = "list"
	verbWatch            = "watch"
	verbDiscovery        = "discovery"
	verbCreate           = "create"
	verbUpdate           = "update"
	verbPatch            = "patch"
	verbDelete           = "delete"
	verbDeleteCollection = "deletecollection"

	// maxBody is a real server's limit.
	maxBody = 3 << 20
)

var (
	writeVerbs = []string{verbCreate, verbUpdate, verbPatch, verbDelete, verbDeleteCollection}
	verbs      = append([]string{verbGet, verbList, verbWatch, verbDiscovery}, writeVerbs...)

	// The verb of each method, on one object and on a collection.
	objectVerbs = map[string]string{
		http.MethodGet: verbGet, http.MethodPut: verbUpdate, http.MethodPatch: verbPatch, http.MethodDelete: verbDelete,
	}
	collectionVerbs = map[string]string{
		http.MethodGet: verbList, http.MethodPost: verbCreate, http.MethodDelete: verbDeleteCollection,
	}
)

// A request is an HTTP request, parsed and checked.
type request struct {
	ctx    context.Context
	path   []string
	format format
	agent  string // the default field manager
	user   user
	policy *policy // nil if the administrator makes the request

	verb                string
	group               string
	plural, subresource string
	namespace, name     string
	res                 *resource

	listOptions   metav1.ListOptions
	selector      selector
	writeOptions  metav1.PatchOptions // The options of a create or an update are a subset of these.
	deleteOptions metav1.DeleteOptions

	body      *object // of a create or an update
	patch     []byte
	patchType types.PatchType

	created  bool // set by the backend if an update or an apply made the object
	recorded bool // The object's managedFields already show the write.
	warnings []error
}

func (r *request) key() key     { return key{Namespace: r.namespace, Name: r.name} }
func (r *request) writes() bool { return slices.Contains(writeVerbs, r.verb) }
func (r *request) dryRun() bool { return len(r.writeOptions.DryRun)+len(r.deleteOptions.DryRun) > 0 }

// writesStatus reports whether the request is to a subresource that sets only the status.
func (r *request) writesStatus() bool {
	return r.subresource == subStatus || r.subresource == subApproval
}

// content describes the objects that the request sends and receives.
func (r *request) content() *resource { return r.res.content(r.subresource) }

func (r *request) streamsList() bool {
	return r.listOptions.SendInitialEvents != nil && *r.listOptions.SendInitialEvents
}

// parse always returns a request, filled in as far as the first error, so that
// faults can match it.
func (s *Server) parse(r *http.Request) (*request, error) {
	req := &request{ctx: r.Context(), path: strings.Split(strings.Trim(r.URL.Path, "/"), "/")}
	req.agent, _, _ = strings.Cut(r.UserAgent(), "/")

	gv, rest := splitGroupVersion(req.path)
	if len(rest) == 0 {
		req.verb = verbDiscovery
		if r.Method != http.MethodGet {
			return req, apierrors.NewMethodNotSupported(schema.GroupResource{}, r.Method)
		}
		return req, nil
	}
	req.group = gv.Group
	req.parseTarget(r.Method, rest)
	if err := req.parseQuery(r.URL.RawQuery); err != nil {
		return req, err
	}
	if err := req.resolve(s.catalog, gv); err != nil {
		return req, err
	}
	if req.verb == "" {
		return req, apierrors.NewMethodNotSupported(req.res.GroupResource(), r.Method)
	}
	var err error
	if req.format, err = negotiate(r.Header.Get("Accept"), req.content()); err != nil {
		return req, err
	}
	if err := req.parseBody(r, s.catalog); err != nil {
		return req, err
	}
	return req, req.validateOptions(s.streaming)
}

func splitGroupVersion(path []string) (gv schema.GroupVersion, rest []string) {
	switch {
	case path[0] == "api" && len(path) > 2:
		return schema.GroupVersion{Version: path[1]}, path[2:]
	case path[0] == "apis" && len(path) > 3:
		return schema.GroupVersion{Group: path[1], Version: path[2]}, path[3:]
	default:
		return gv, nil
	}
}

// parseTarget reads [namespaces/NAMESPACE/]PLURAL[/NAME[/SUBRESOURCE]].
func (r *request) parseTarget(method string, path []string) {
	if len(path) > 2 && path[0] == namespaces.Resource && path[2] != subStatus && path[2] != "finalize" {
		r.namespace, path = path[1], path[2:]
	}
	r.plural, r.verb = path[0], collectionVerbs[method]
	if len(path) > 1 {
		r.name, r.subresource, r.verb = path[1], strings.Join(path[2:], "/"), objectVerbs[method]
	}
	if r.subresource != "" && method == http.MethodPost {
		r.verb = verbCreate
	}
}

// resolve finds the resource, and checks the path against its scope.
func (r *request) resolve(c *catalog, gv schema.GroupVersion) error {
	r.res = c.lookup(gv.WithResource(r.plural))
	switch {
	case r.res == nil:
		return notServed(gv.Group)
	case slices.Contains(r.path, ""), !r.res.namespaced && r.namespace != "":
		return errNoResource
	case r.res.namespaced && r.namespace == "" && !r.res.typed && r.writes():
		return errNoPage
	case r.res.namespaced && r.namespace == "" && r.name != "":
		return errNoResource
	case r.res.namespaced && r.namespace == "" && r.writes():
		return apierrors.NewMethodNotSupported(r.res.GroupResource(), r.verb)
	default:
		return nil
	}
}

func (r *request) parseBody(from *http.Request, c *catalog) error {
	if !r.writes() {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(cmp.Or[io.Reader](from.Body, http.NoBody), maxBody+1))
	if err != nil {
		return badRequest("reading the body: %v", err)
	}
	if len(data) > maxBody {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", maxBody))
	}
	// A Content-Type that does not parse is refused below, as an unknown one is.
	mediaType, _, _ := mime.ParseMediaType(cmp.Or(from.Header.Get("Content-Type"), runtime.ContentTypeJSON))

	switch r.verb {
	case verbPatch:
		r.patch, r.patchType = data, types.PatchType(mediaType)
		if !r.res.accepts(r.patchType) {
			return unsupportedMedia(mediaType, r.res)
		}
		return nil
	case verbDelete, verbDeleteCollection:
		return decodeDeleteOptions(data, mediaType, &r.deleteOptions)
	default:
		if r.body, err = c.decodeBody(r, data, mediaType); err != nil {
			return err
		}
		if r.name == "" {
			r.name = r.body.GetName()
		}
		if r.subresource == subToken { // A TokenRequest need not be named.
			return nil
		}
		return r.claim(r.body)
	}
}

// claim checks that obj is the object that the path names, and gives it the
// path's namespace.
func (r *request) claim(obj *object) error {
	if name := obj.GetName(); name != r.name {
		return badRequest("the name of the object (%s) does not match the name on the URL (%s)", name, r.name)
	}
	if ns := obj.GetNamespace(); r.res.namespaced && ns != "" && ns != r.namespace {
		return badRequest("the namespace of the object (%s) does not match the namespace on the URL (%s)", ns, r.namespace)
	}
	obj.SetNamespace(r.namespace)
	return nil
}
