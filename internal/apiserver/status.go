package apiserver

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	errNoResource = statusError(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
	errNoPage     = errors.New("404 page not found")
)

// notServed returns a real server's answer for a path that it does not serve: a
// Status inside a built-in group, and plain text elsewhere.
func notServed(group string) error {
	if builtInScheme().IsGroupRegistered(group) {
		return errNoResource
	}
	return errNoPage
}

func statusError(code int32, reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    code,
		Reason:  reason,
		Message: fmt.Sprintf(format, args...),
		Details: &metav1.StatusDetails{},
	}}
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

// unsupported refuses what a real server may do and this one does not.
func unsupported(what string) error {
	return statusError(http.StatusNotImplemented, metav1.StatusReasonUnknown, "the test cluster does not support %s", what)
}

func unsupportedMedia(mediaType string, res *resource) error {
	return statusError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"%s cannot be written as %q", res.GroupResource(), mediaType)
}

func invalid(res *resource, name string, errs ...*field.Error) error {
	return apierrors.NewInvalid(res.kind.GroupKind(), name, errs)
}

// invalidOptions returns nil if errs is empty.
func invalidOptions(kind string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}

func conflict(res *resource, name, format string, args ...any) error {
	return apierrors.NewConflict(res.GroupResource(), name, fmt.Errorf(format, args...))
}

func tooOld(version, oldest uint64) error {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, oldest))
}

func tooNew(version, current uint64) error {
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", version, current), 1)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type:    metav1.CauseTypeResourceVersionTooLarge,
		Message: "Too large resource version",
	}}
	return err
}

func isStatus(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status)
}

// statusOf describes err to a client. An error that is no Status is a 500.
func statusOf(err error) *metav1.Status {
	status := metav1.Status{Message: err.Error()}
	if known := apierrors.APIStatus(nil); errors.As(err, &known) {
		status = known.Status()
	}
	status.Status = metav1.StatusFailure
	if status.Code == 0 {
		status.Code = http.StatusInternalServerError
	}
	return &status
}
