package api

import (
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// A Route is what the URL of another client's request names.
type Route struct {
	Target                           // by its plural
	Key         types.NamespacedName // It has no name if the URL is a collection's.
	Subresource string               // with whatever follows it, as in "proxy/healthz"
}

// ParseRoute reads the URL of a request to a server. ok is false if it is another server's, or
// names no resource.
func ParseRoute(server, u *url.URL) (r Route, ok bool) {
	path, ok := strings.CutPrefix(u.Path, strings.TrimSuffix(server.Path, "/")+"/")
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	switch {
	case !ok || u.Host != server.Host || slices.ContainsFunc(parts, func(p string) bool { return p == "" || p == "." || p == ".." }):
		return r, false
	case parts[0] == "api" && len(parts) > 2:
		r.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Group, r.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return r, false
	}
	// A Namespace's own subresources lie where a resource within it would.
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		r.Key.Namespace, parts = parts[1], parts[2:]
	}
	r.Plural = parts[0]
	if len(parts) > 1 {
		r.Key.Name, r.Subresource = parts[1], strings.Join(parts[2:], "/")
	}
	return r, true
}

// IsStream reports whether the subresource leads past the API server, to a kubelet or a Pod.
func (r Route) IsStream() bool {
	name, _, _ := strings.Cut(r.Subresource, "/")
	return slices.Contains([]string{"attach", "exec", "portforward", "proxy"}, name)
}

// StoresNothing reports whether a create only asks for a token or a review.
func (r Route) StoresNothing() bool {
	return r.Subresource == "token" || r.Group == "authentication.k8s.io" || r.Group == "authorization.k8s.io"
}
