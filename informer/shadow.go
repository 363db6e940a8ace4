package informer

import (
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/run"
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
// through [Client.Config], is sent as a server-side dry run, which no cache shows. A request that
// cannot be a dry run, such as an exec or a token request, fails unsent.
//
// Being a shadow travels in the context that [Client.Run] gives to its runners. With that context,
// any other Client's writes are dry runs too and are reported here, queue.Task starts nothing, and a
// lease.Leader takes no Lease. A Client that is made on this one's Config is a shadow with any context.
//
// report is called, one call at a time and before the write returns, for each write that would
// have changed something. Finding that out takes a read and a second dry run, and so the right
// to get or list the object.
//
//   - An update, a patch or an apply is reported if a field would change. Without the right to get or
//     list the object, it is reported with no fields.
//   - A create, an eviction and a binding are always reported.
//   - A delete is reported unless the object is gone or is being deleted. A delete of a collection is
//     one change for each object.
//   - A review of a token or of access, a write that was a dry run already, and a write that the server
//     refuses are never reported. The caller gets the refusal.
//   - These fail unsent: a token request, an exec, an attach, a port-forward, any request to a proxy
//     subresource, a write to a subresource that Kubernetes does not define, and a delete whose body is
//     neither JSON nor protobuf.
//
// Nothing is stored, so a write to an object that the shadow would have created fails. An admission
// webhook that declares no side effects, and an aggregated API server, are trusted to heed a dry run.
func WithShadow(report func(Change)) ClientOption {
	return func(o *clientOptions) { o.shadow, o.report = true, report }
}

// IsShadow reports whether the Client was made WithShadow, or on a shadow's Config. A reconciler
// that acts on anything outside the cluster must ask, since nothing else can stop it.
//
// A wrapper that you add to that Config must have client-go's WrappedRoundTripper method. Otherwise it
// hides the shadow from the new Client, whose writes are still dry runs.
func (c *Client) IsShadow() bool { return c.writes.Shadow != nil }

// connect adds a shadow.Transport to cfg, and connects through it. The Shadow is that of the options
// or of the client that cfg came from, or nil.
func (o *clientOptions) connect(cfg *rest.Config, server *url.URL) (*api.Conn, *run.Shadow, error) {
	var own *run.Shadow
	if o.shadow {
		own = &run.Shadow{OnWrite: func(w run.SkippedWrite) { o.report(Change(w)) }}
	}
	shadow.Wrap(cfg, server, own)

	var found *run.Shadow
	searched := rest.CopyConfig(cfg)
	searched.Wrap(func(rt http.RoundTripper) http.RoundTripper {
		found = shadow.Within(rt)
		return rt
	})
	conn, err := api.Connect(searched)
	return conn, found, err
}
