package write

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// MaxRereads is how many times a write that retries its own conflicts reads the object again before it gives
// up.
const MaxRereads = 5

// A Precondition is the object and the version that a write is meant for. Either may be empty.
type Precondition struct {
	UID     types.UID
	Version string
}

// preconditionFor returns the precondition that the Call's verb and options ask for in a write to obj.
// Every verb names the UID. Update and Modify also name the version, as the others do with IfUnchanged.
func (c *Call) preconditionFor(ctx context.Context, obj metav1.Object) (Precondition, error) {
	p := Precondition{UID: obj.GetUID()}
	if c.Options.IfUnchanged || c.Verb == Updating || c.Verb == Modifying {
		p.Version = obj.GetResourceVersion()
	}
	if !c.Options.IfUnchanged || p.Version != "" {
		return p, nil
	}

	known := c.known()
	hasVersions := known.Versioned
	if !known.Versioned && !known.Unversioned {
		live, err := c.Get(ctx)
		if err != nil {
			return p, fmt.Errorf("%w, and reading it failed: %v", errNoVersion, err) //nolint:errorlint // A 404 here is not the write's.
		}
		hasVersions = live.GetResourceVersion() != ""
	}
	if hasVersions {
		return p, errNoVersion
	}
	return p, nil // A fake clientset has nothing to compare.
}

var errNoVersion = api.Misusef("IfUnchanged needs an object with a resourceVersion")

// ErrReplaced is the cause of a conflict with an object that has another UID.
var ErrReplaced = errors.New("another object has taken its name")

// Conflict returns a 409 that the client has found for itself, and that errors.Is matches with cause.
func (c *Call) Conflict(cause error) error {
	return conflictError{StatusError: apierrors.NewConflict(c.Resource.GroupResource(), c.Key.Name, cause), cause: cause}
}

// A conflictError is a 409 that the client has found for itself.
type conflictError struct {
	*apierrors.StatusError
	cause error
}

// Unwrap gives only the 409, because a queue would count the cause as a second failure that is no conflict.
func (e conflictError) Unwrap() error { return e.StatusError }

func (e conflictError) Is(target error) bool { return target == e.cause }

// explainReplacement turns the server's complaint that a UID cannot change into the conflict
// that it means.
func (c *Call) explainReplacement(err error) error {
	if slices.Contains(api.RefusedFields(err), "metadata.uid") {
		return c.Conflict(ErrReplaced)
	}
	return err
}

// ignoresUID reports whether the server would store a patch whatever UID it names, as it
// does one to a custom resource's status.
func (c *Call) ignoresUID() bool { return c.Options.Subresource == "status" && !c.Resource.IsBuiltIn() }

// sendToUID stands in for a UID that the server would ignore. It calls send with a version that the
// object of this UID has had, since the server does check versions. It starts with the newest version
// that the client knows, and reads the object again after a conflict.
func (c *Call) sendToUID(ctx context.Context, uid types.UID, version string, send func(version string) (api.Object, error)) (api.Object, error) {
	for _, held := range c.known().Held {
		if held.UID == uid && (version == "" || store.After(held.Version, version)) {
			version = held.Version
		}
	}
	for rereads := 0; ; rereads++ {
		if version == "" {
			live, err := c.Get(ctx)
			if err != nil {
				return nil, err
			}
			if live.GetUID() != uid {
				return nil, c.Conflict(ErrReplaced)
			}
			version = live.GetResourceVersion()
		}
		obj, err := send(version)
		if !apierrors.IsConflict(err) || apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) || rereads == MaxRereads {
			return obj, err
		}
		version = ""
	}
}
