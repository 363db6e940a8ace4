package api

import (
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrNotServed means that the server has no such resource.
var ErrNotServed = errors.New("not served by the API server")

// A misuseError is a mistake in the program, which no retry can mend.
type misuseError struct{ error }

func (m misuseError) Unwrap() error { return m.error }

// Misusef returns an error for which IsMisuse is true.
func Misusef(format string, args ...any) error {
	return misuseError{fmt.Errorf(format, args...)}
}

// IsMisuse reports whether err is a mistake in the program.
func IsMisuse(err error) bool {
	_, ok := errors.AsType[misuseError](err)
	return ok
}

// IsExpired reports whether the server cannot go on from the version asked for,
// because that is too old or too new.
func IsExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// IsAnswer reports whether err is the server's answer, and not the connection's
// failure.
func IsAnswer(err error) bool {
	_, ok := errors.AsType[*apierrors.StatusError](err)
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

// Unencodable words an encoder's error without the value that it may quote.
func Unencodable(err error) error {
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](err); ok {
		return Misusef("the object cannot be encoded: it holds a %v", unsupported.Type)
	}
	if failed, ok := errors.AsType[*json.MarshalerError](err); ok {
		return Misusef("the object cannot be encoded: a %v in it is malformed", failed.Type)
	}
	return Misusef("the object cannot be encoded (%T)", err)
}

// RefusedFields returns the paths that a server's 422 names.
func RefusedFields(err error) (paths []string) {
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) && refusal.ErrStatus.Details != nil {
		for _, cause := range refusal.ErrStatus.Details.Causes {
			paths = append(paths, cause.Field)
		}
	}
	return paths
}
