package write

import (
	"context"
	"net/http"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/run"
)

// Delete deletes or evicts obj, as the Call's verb says. It succeeds if obj is already gone.
func (c *Call) Delete(ctx context.Context, obj api.Object) error {
	want, err := c.preconditionFor(ctx, obj)
	if err != nil {
		return err
	}
	req, err := c.deleteRequest(c.deleteOptions(want, c.propagation(ctx, obj)))
	if err != nil {
		return err
	}
	p := payload{method: req.Method, base: want.Version, argument: obj, removed: &run.Version{UID: want.UID}}
	if want.UID != "" { // Without a UID, whatever has the name now need not be what the caller read.
		p.removed.ResourceVersion = obj.GetResourceVersion()
	}
	a, err := c.send(ctx, p, func() (api.Reply, error) { return c.Conn.Do(ctx, req) })
	if a.State == cache.Gone || a.State == cache.Replaced {
		return nil
	}
	return err
}

func (c *Call) deleteRequest(options *metav1.DeleteOptions) (req api.Request, err error) {
	var body runtime.Object = options
	req = c.request(http.MethodDelete)
	if c.Verb == Evicting {
		req.Method, req.Subresource = http.MethodPost, "eviction"
		body = &policyv1.Eviction{
			TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
			ObjectMeta:    metav1.ObjectMeta{Namespace: c.Key.Namespace, Name: c.Key.Name},
			DeleteOptions: options,
		}
	}
	req.ContentType = runtime.ContentTypeJSON
	req.Body, err = json.Marshal(body)
	return req, err
}

// orphaning are the resources whose dependents a server leaves behind by default.
var orphaning = []string{"jobs.batch", "replicationcontrollers"}

// propagation returns the policy to send, or nil to leave the choice to the server. The server deletes
// dependents in the background, unless the object has one of the garbage collector's finalizers. A
// policy in the request would replace that finalizer.
func (c *Call) propagation(ctx context.Context, obj api.Object) *metav1.DeletionPropagation {
	if c.Options.Propagation != nil || !slices.Contains(orphaning, c.Resource.String()) {
		return c.Options.Propagation
	}
	if obj.GetResourceVersion() == "" || c.known().Trimmed { // obj may not show its finalizers.
		if live, err := c.Get(ctx); err == nil {
			obj = live
		}
	}
	for _, name := range obj.GetFinalizers() {
		if name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents {
			return nil
		}
	}
	return new(metav1.DeletePropagationBackground)
}

func (c *Call) deleteOptions(want Precondition, propagation *metav1.DeletionPropagation) *metav1.DeleteOptions {
	o := &metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		PropagationPolicy: propagation, GracePeriodSeconds: c.Options.GracePeriod,
		Preconditions: new(metav1.Preconditions),
	}
	if want.UID != "" {
		o.Preconditions.UID = &want.UID
	}
	if want.Version != "" {
		o.Preconditions.ResourceVersion = &want.Version
	}
	if c.Options.DryRun {
		o.DryRun = []string{metav1.DryRunAll}
	}
	return o
}
