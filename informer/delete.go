package informer

import (
	"context"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/wire"
)

// Delete deletes this very object: if obj has a UID, another that has since taken
// its name is left alone. It succeeds if the object is already gone or replaced,
// but not if its resource is not served.
//
// An object with finalizers, or a Pod with a grace period, stays in the cache with
// a deletionTimestamp until it is gone.
func (w *Writer[T]) Delete(ctx context.Context, obj T, opts ...WriteOption) error {
	_, err := w.write(ctx, deleting, obj, opts, func(c *call[T]) (none T, _ error) {
		return none, c.delete(ctx, obj)
	})
	return err
}

func (c *call[T]) delete(ctx context.Context, obj T) error {
	body, err := json.Marshal(c.deleteOptions(obj))
	if err != nil {
		return err
	}
	before := recall[T](c.client, c.resource, c.key)
	answer, err := c.do(ctx, c.request(http.MethodDelete).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))

	uid, seen := obj.GetUID(), obj.GetResourceVersion()
	if uid == "" {
		seen = "" // whatever has the name now need not be what the caller read
	}
	switch {
	case apierrors.IsConflict(err) && uid != "" && c.replaced(ctx, err, uid):
		before, seen = nil, "" // what has the name lives on, and the caches may have it
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil && !c.dryRun:
		answered, gone := c.showDeletion(ctx, answer)
		if !gone {
			return nil
		}
		if uid == "" {
			uid = answered
		}
	}
	if !c.dryRun {
		showDelete(c.client, c.resource, c.key, uid, seen, before)
	}
	return nil
}

func (c *call[T]) deleteOptions(obj T) *metav1.DeleteOptions {
	o := &metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		PropagationPolicy: c.propagation, GracePeriodSeconds: c.gracePeriod,
		Preconditions: new(metav1.Preconditions),
	}
	if uid := obj.GetUID(); uid != "" {
		o.Preconditions.UID = &uid
	}
	if version := obj.GetResourceVersion(); c.ifUnchanged && version != "" {
		o.Preconditions.ResourceVersion = &version
	}
	if c.dryRun {
		o.DryRun = []string{metav1.DryRunAll}
	}
	return o
}

// replaced reports whether a conflict was over the UID. Only the message tells that
// from one over the version, or from an admission webhook's, so if it is not the
// usual one the server is asked.
func (c *call[T]) replaced(ctx context.Context, conflict error, uid types.UID) bool {
	if message := conflict.Error(); strings.Contains(message, "UID in") && strings.Contains(message, string(uid)) {
		return true
	}
	live, _, err := c.get(ctx)
	return apierrors.IsNotFound(err) || err == nil && live.GetUID() != uid
}

// showDeletion reads the answer to a delete, which is a Status or the object. If
// the object lingers, it shows that. Otherwise it returns the UID of what is gone.
func (c *call[T]) showDeletion(ctx context.Context, answer []byte) (uid types.UID, gone bool) {
	if wire.Kind(answer) == "Status" {
		var status metav1.Status
		if raw, err := wire.Unwrap(answer); err == nil && raw.Decode(&status) == nil && status.Details != nil {
			uid = status.Details.UID
		}
		return uid, status.Code != http.StatusAccepted
	}
	obj, raw, err := c.decode(answer)
	switch {
	case err != nil:
		return "", false // it is deleted all the same, as the watch will tell
	case obj.GetDeletionTimestamp() == nil:
		return obj.GetUID(), true
	case isFinalized(c.resource, obj) && !c.resource.isNamespaces(): // a first delete only marks one
		return obj.GetUID(), true
	}
	showWrite(ctx, c.client, c.resource, obj, raw)
	return "", false
}
