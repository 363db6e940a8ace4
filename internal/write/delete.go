package write

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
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
	c.seekRival(ctx)
	write := c.Caches.BeginWrite(c.Resource, c.Key)
	reply, err := c.Conn.Do(ctx, req)

	uid, seen := obj.GetUID(), obj.GetResourceVersion()
	if uid == "" {
		seen = "" // Whatever has the name now need not be what the caller read.
	}
	replaced := apierrors.IsConflict(err) && uid != "" && c.replaced(ctx, err, uid)
	switch {
	case err != nil && !replaced && !apierrors.IsNotFound(err):
		return err
	case c.Options.DryRun:
	case replaced:
		write.Replaced(uid, "")
	case err != nil:
		write.Deleted(uid, seen)
	default:
		if obj.GetDeletionTimestamp() == nil { // To delete it again changes nothing.
			c.noteDelete(ctx, uid)
		}
		if c.Verb == Evicting {
			c.showLive(ctx, write)
			break
		}
		answered, gone := c.showDeletion(write, reply)
		if gone {
			write.Deleted(cmp.Or(uid, answered), seen)
		}
	}
	return nil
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

// orphaning are the resources whose dependents a server leaves behind unless it is told.
var orphaning = []string{"jobs.batch", "replicationcontrollers"}

// propagation returns nil to leave it to the server. That deletes in the background, and heeds
// a garbage collector's finalizer, which any policy that is named would replace.
func (c *Call) propagation(ctx context.Context, obj api.Object) *metav1.DeletionPropagation {
	if c.Options.Propagation != nil || !slices.Contains(orphaning, c.Resource.String()) {
		return c.Options.Propagation
	}
	if obj.GetResourceVersion() == "" || c.Caches.Trims(c.Type, c.Resource) { // It may not show its finalizers.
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

// replaced reports whether a conflict was over the UID. Only the message tells that
// from one over the version, or from an admission webhook's, so if it is not the
// usual one the server is asked.
func (c *Call) replaced(ctx context.Context, conflict error, uid types.UID) bool {
	if message := conflict.Error(); strings.Contains(message, "UID in") && strings.Contains(message, string(uid)) {
		return true
	}
	live, err := c.Get(ctx)
	return apierrors.IsNotFound(err) || err == nil && live.GetUID() != uid
}

// showDeletion reads the answer to a delete, which is a Status or the object. If
// the object lingers, it shows that. Otherwise it returns the UID of what is gone.
func (c *Call) showDeletion(write *cache.Write, reply api.Reply) (uid types.UID, gone bool) {
	if reply.Kind == "Status" {
		var status metav1.Status
		if reply.Decode(&status) == nil && status.Details != nil {
			uid = status.Details.UID
		}
		return uid, status.Code != http.StatusAccepted
	}
	result, err := c.decode(reply)
	switch obj := result.Object; {
	case err != nil:
		return "", false // It is deleted all the same, as the watch will tell.
	case obj.GetDeletionTimestamp() == nil:
		return obj.GetUID(), true
	case cache.IsFinalized(c.Resource, obj) && !c.Resource.IsNamespaces(): // A first delete only marks one.
		return obj.GetUID(), true
	}
	write.Lingers(result)
	return "", false
}
