package write

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
	"github.com/reconq/reconq/internal/run"
)

// This file works out what the server's answer to a write means for the object.

// outcomeOfFailure judges a write that returned an error.
func (c *Call) outcomeOfFailure(ctx context.Context, p payload, err error) cache.Outcome {
	removed := cmp.Or(p.removed, new(run.Version))
	switch {
	case apierrors.IsNotFound(err) && (p.removed != nil || p.method == http.MethodGet):
		return cache.Outcome{State: cache.Gone, Version: *removed}
	case apierrors.IsConflict(err) && removed.UID != "" && c.isReplaced(ctx, err, removed.UID):
		return cache.Outcome{State: cache.Replaced, Version: run.Version{UID: removed.UID}}
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return cache.Outcome{State: cache.Conflict, Version: run.Version{ResourceVersion: p.base}}
	}
	return cache.Outcome{State: cache.Unknown}
}

// isReplaced reports whether a delete's conflict was over the UID. Only the server's message tells
// that conflict from one over the version, or from an admission webhook's. So unless the message is the
// usual one, isReplaced reads the object.
func (c *Call) isReplaced(ctx context.Context, conflict error, uid types.UID) bool {
	if message := conflict.Error(); strings.Contains(message, "UID in") && strings.Contains(message, string(uid)) {
		return true
	}
	live, err := c.Get(ctx)
	return apierrors.IsNotFound(err) || err == nil && live.GetUID() != uid
}

// outcomeOfReply judges a write that succeeded. If the reply is something other than the object, such as a
// Scale, and the caller or a cache needs the object, outcomeOfReply reads it from the server. A failure to
// get the object is an error only if the caller needs the object.
func (c *Call) outcomeOfReply(ctx context.Context, p payload, reply api.Reply) (o cache.Outcome, err error) {
	var status metav1.Status // An eviction's Status does not say whether the Pod lingers, but a delete's does.
	if p.removed != nil && p.method == http.MethodDelete && reply.Kind == "Status" && reply.Decode(&status) == nil && status.Code != http.StatusAccepted {
		uid := cmp.Or(p.removed.UID, cmp.Or(status.Details, new(metav1.StatusDetails)).UID)
		return cache.Outcome{State: cache.Gone, Version: run.Version{UID: uid, ResourceVersion: p.removed.ResourceVersion}}, nil
	}

	o.Result, err = c.decode(reply)
	isRead := !c.isObject(reply) && c.mustRead(ctx, p)
	if isRead {
		o.Result, err = c.read(ctx, c.request(http.MethodGet))
	}
	if err != nil {
		if apierrors.IsNotFound(err) {
			o.State = cache.Gone
		} else if made := versionIn(reply); made.ResourceVersion != "" {
			o.State, o.Version = cache.Stored, made
		}
		if !p.needsObject {
			return o, nil
		}
		return o, fmt.Errorf("the write may have succeeded, but %w", err)
	}

	obj := o.Result.Object
	o.State, o.Version = cache.Stored, run.Version{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}
	switch {
	case p.removed == nil || isRead:
		o.Result.IsNew = !isRead && (c.hasCreated(p, reply) || p.base != "" && p.base != o.ResourceVersion)
		if isFinalized(c.Resource, obj) {
			o.State = cache.Replaced
		}
	// A first delete only marks a Namespace, whatever its finalizers are.
	case obj.GetDeletionTimestamp() == nil || isFinalized(c.Resource, obj) && !c.Resource.IsNamespaces():
		o.State, o.ResourceVersion = cache.Gone, p.removed.ResourceVersion
	}
	return o, nil
}

// mustRead reports whether to read the object after a write whose reply did not hold it.
func (c *Call) mustRead(ctx context.Context, p payload) bool {
	isNeeded := p.needsObject || !c.storesNothing(ctx) && c.known().Covered
	return isNeeded && c.Key.Name != "" && c.Resource.Allows("get")
}

func (c *Call) hasCreated(p payload, reply api.Reply) bool {
	return c.Options.Subresource == "" && p.removed == nil && (p.method == http.MethodPost || reply.Created)
}

// versionIn returns the version that a reply names. A Scale names that of the object that it scales.
func versionIn(reply api.Reply) run.Version {
	m, err := reply.Metadata()
	if err != nil || reply.Kind == "Status" {
		return run.Version{}
	}
	return run.Version{UID: m.UID, ResourceVersion: m.ResourceVersion}
}

// isFinalized reports whether a reply shows an object that nothing holds back any longer,
// and which the server has therefore removed.
func isFinalized(r *api.Resource, obj api.Object) bool {
	grace := obj.GetDeletionGracePeriodSeconds()
	if obj.GetDeletionTimestamp() == nil || len(obj.GetFinalizers()) > 0 || grace != nil && *grace != 0 {
		return false
	}
	switch obj := obj.(type) { // A Namespace has finalizers in its spec too.
	case *corev1.Namespace:
		return len(obj.Spec.Finalizers) == 0
	case *unstructured.Unstructured:
		finalizers, _, _ := unstructured.NestedStringSlice(obj.Object, "spec", "finalizers")
		return !r.IsNamespaces() || len(finalizers) == 0
	}
	return !r.IsNamespaces()
}
