package informer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
)

var (
	// ErrUnavailable means that a cache cannot answer: it has not synced, is
	// forbidden or closed, its resource is not served, or the object cannot be
	// read. The error also wraps the cause, and never satisfies
	// apierrors.IsNotFound.
	ErrUnavailable = errors.New("unavailable")

	// ErrNotServed means that the server has no such resource, as when a CRD is
	// not installed. It stands in for the server's 404, so that a missing
	// resource is not taken for a missing object.
	ErrNotServed = errors.New("not served by the API server")

	// ErrIncomplete comes with the part of a list or lookup that is known, when
	// something that matches may be missing from it.
	ErrIncomplete = errors.New("incomplete")
)

var (
	errNotSynced    = errors.New("not synced yet")
	errClosed       = errors.New("the informer is closed")
	errNoNamespaces = misusef("a cluster-scoped resource cannot be filtered by namespace")
)

// A misuse is an error that no retry can mend.
type misuse struct{ error }

func (m misuse) Unwrap() error { return m.error }

func misusef(format string, args ...any) error {
	return misuse{fmt.Errorf(format, args...)}
}

func isMisuse(err error) bool {
	_, ok := errors.AsType[misuse](err)
	return ok
}

// isResourceNotFound tells a resource's 404 from an object's, which is a Status
// that names the object.
func isResourceNotFound(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

// undecodable words a decoder's error without the value that it may quote.
func undecodable(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("cannot be decoded: field %s does not fit the Go type %v", mismatch.Field, mismatch.Type)
	}
	return fmt.Errorf("cannot be decoded: a field has a malformed value (%T)", err)
}

// guard calls a user's function for one object, and logs and returns its panic.
func guard(ctx context.Context, what, resource string, key types.NamespacedName, f func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s panicked: %v", what, r)
			klog.FromContext(ctx).Error(err, "Panic while handling an object",
				"resource", resource, "object", klog.KRef(key.Namespace, key.Name), "stack", string(debug.Stack()))
		}
	}()
	f()
	return nil
}
