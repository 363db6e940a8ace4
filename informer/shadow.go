package informer

import (
	"net/http"
	"net/url"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/transport"

	"github.com/reconq/reconq/internal/shadow"
)

// A Change is what one write would have done to one object, had the Client not been a shadow.
type Change struct {
	// Verb is "create", "update", "patch" or "delete". An apply is a patch, or a create if the
	// object is new. Resource is as in "deployments.apps" and "pods/eviction".
	Verb, Resource string
	// Key has the generateName of an object that the server would have named.
	Key types.NamespacedName
	// Fields are the sorted paths that an update or a patch would have changed, as in
	// "spec.ports[0].name", and never their values. The version, the generation and managedFields
	// do not count. There are none if the object could not be read for comparison.
	Fields []string
}

// WithShadow makes a Client that changes nothing in the cluster. Each of its writes, and each made
// through [Client.Config], is sent as a server-side dry run. No cache shows it, and Finalize
// calls no CleanUp. A request that cannot be a dry run, such as an exec, fails unsent.
//
// report is called, one call at a time and before the write returns, for each write that would
// have changed something. Finding that out takes a read and a second dry run, and so the right
// to get or list the object.
func WithShadow(report func(Change)) ClientOption {
	return func(o *clientOptions) { o.shadow, o.report = true, report }
}

// IsShadow reports whether the Client was made WithShadow. A reconciler that acts on anything
// outside the cluster must ask, since nothing else can stop it.
func (c *Client) IsShadow() bool { return c.caches.IgnoreWrites }

func shadowTransport(server *url.URL, report func(Change)) transport.WrapperFunc {
	var mu sync.Mutex
	return func(next http.RoundTripper) http.RoundTripper {
		return &shadow.Transport{Next: next, Server: server, Report: func(change shadow.Change) {
			mu.Lock()
			defer mu.Unlock()
			report(Change(change))
		}}
	}
}
