package informer

import (
	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/cache"
)

var (
	// ErrUnavailable means that a cache cannot answer: it has not synced, is
	// forbidden or closed, its resource is not served, or the object cannot be
	// read. The error also wraps the cause, and never satisfies
	// apierrors.IsNotFound.
	ErrUnavailable = cache.ErrUnavailable

	// ErrNotServed means that the server has no such resource, as when a CRD is
	// not installed. It stands in for the server's 404, so that a missing
	// resource is not taken for a missing object.
	ErrNotServed = api.ErrNotServed

	// ErrIncomplete comes with the part of a list or lookup that is known, when
	// something that matches may be missing from it.
	ErrIncomplete = cache.ErrIncomplete
)
