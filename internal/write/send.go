package write

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/run"
)

// A payload describes one write: what is sent, and what the write was decided on.
type payload struct {
	method, contentType string
	data                []byte

	// base is the version on which the write is conditional, or "".
	base string
	// named returns the fields that the request sets, as one object. before is the object that the
	// request changes, or nil if that is not known. named is nil if the request cannot be read.
	named func(before mergepatch.Document) mergepatch.Document

	// argument is the object as the caller had read it, or nil.
	argument api.Object
	// removed is not nil for a delete or an eviction. It names the object as the caller read it,
	// as far as that is known.
	removed *run.Version
	// needsObject is true if the caller must be given the object, whatever the reply holds.
	needsObject bool
}

// An answer is the server's reply to a write, and what the reply means for the object.
type answer struct {
	reply api.Reply
	cache.Outcome
}

// send makes every write, whether it is a Writer's or another client's, and is the only function
// that tells the caches and the current run what a write did. transmit sends the request. The
// answer's Outcome is valid even beside an error.
//
// A read whose result the caches are to show goes through send too, and the run is not told of it.
func (c *Call) send(ctx context.Context, p payload, transmit func() (api.Reply, error)) (a answer, err error) {
	record := run.From(ctx)
	if p.method == http.MethodGet {
		record = nil
	}
	storesNothing := p.method != http.MethodGet && c.storesNothing(ctx)
	var managers []metav1.ManagedFieldsEntry
	if record != nil && c.Key.Name != "" && !storesNothing {
		seekRival, end := record.BeginWrite(c.target())
		defer end()
		if seekRival {
			managers = c.managersForRival(ctx)
		}
	}
	write := c.Caches.BeginWrite(c.Resource, c.Key)

	a.reply, err = transmit()
	succeeded := err == nil
	if succeeded {
		a.Outcome, err = c.outcomeOfReply(ctx, p, a.reply)
	} else {
		a.Outcome, err = c.outcomeOfFailure(ctx, p, err), c.explainReplacement(err)
	}
	if storesNothing && a.State != cache.Conflict {
		return a, err
	}

	effect := write.End(a.Outcome)
	if succeeded && record != nil {
		c.report(record, p, a, effect, managers)
	}
	if logger := klog.FromContext(ctx).V(logLevel); succeeded && p.method != http.MethodGet && logger.Enabled() {
		c.log(logger, p, a, effect)
	}
	return a, err
}

// storesNothing reports whether the write is a dry run, or only asks for a token or a review.
func (c *Call) storesNothing(ctx context.Context) bool {
	return c.Options.DryRun || c.IsShadow(ctx) || api.Route{Target: c.Target, Subresource: c.Options.Subresource}.StoresNothing()
}

// sendForObject sends a create, an update or a patch, and returns the object as the server stored it.
// The object is nil if the server has confirmed a create without showing one.
func (c *Call) sendForObject(ctx context.Context, p payload) (api.Object, error) {
	p.needsObject = true
	a, err := c.send(ctx, p, func() (api.Reply, error) { return c.sendStrictly(ctx, p) })
	if p.method == http.MethodPost && a.reply.Kind == "Status" {
		return a.Result.Object, nil
	}
	return a.Result.Object, err
}

// Refresh reads the object from the server, and shows the result in the caches. It returns nil if the
// object is absent.
func (c *Call) Refresh(ctx context.Context) (api.Object, error) {
	read := Call{Client: c.Client, Type: c.Type, Target: c.Target, Key: c.Key, Resource: c.Resource}
	a, err := read.send(ctx, payload{method: http.MethodGet, needsObject: true}, func() (api.Reply, error) {
		return c.Conn.Do(ctx, c.request(http.MethodGet))
	})
	if a.State == cache.Gone {
		return nil, nil
	}
	return a.Result.Object, err
}
