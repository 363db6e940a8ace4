package informer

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

// maxRereads is how often a write that may start over does so after a conflict.
const maxRereads = 5

// A precondition is the object and the version that a write is meant for. Either may be empty.
type precondition struct {
	uid     types.UID
	version string
}

// preconditionFor returns that of a write to obj, and is the one place that decides it. Every
// verb names the UID. Update and Modify name the version, and the others do with IfUnchanged.
func (c *call) preconditionFor(ctx context.Context, obj metav1.Object) (precondition, error) {
	p := precondition{uid: obj.GetUID()}
	if c.options.ifUnchanged || c.verb == updating || c.verb == modifying {
		p.version = obj.GetResourceVersion()
	}
	if !c.options.ifUnchanged || p.version != "" {
		return p, nil
	}

	hasVersions, known := c.client.caches.HasVersions(c.resource, c.key.Namespace)
	if !known {
		live, err := c.get(ctx)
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

var (
	errNoVersion = api.Misusef("IfUnchanged needs an object with a resourceVersion")
	errReplaced  = errors.New("another object has taken its name")
)

func (c *call) conflict(cause error) error {
	return conflictError{StatusError: apierrors.NewConflict(c.resource.GroupResource(), c.key.Name, cause), cause: cause}
}

// A conflictError is a 409 that the client has found for itself.
type conflictError struct {
	*apierrors.StatusError
	cause error
}

// Unwrap gives one error, since a queue would count a second as a failure of its own.
func (e conflictError) Unwrap() error { return e.StatusError }

func (e conflictError) Is(target error) bool { return target == e.cause }

// explainReplacement turns the server's complaint that a UID cannot change into the conflict
// that it means.
func (c *call) explainReplacement(err error) error {
	if slices.Contains(refusedFields(err), "metadata.uid") {
		return c.conflict(errReplaced)
	}
	return err
}

// ignoresUID reports whether the server would store a patch whatever UID it names, as it
// does one to a custom resource's status.
func (c *call) ignoresUID() bool { return c.options.subresource == "status" && !c.resource.IsBuiltIn() }

// sendToUID calls send with a version that the object with this UID has had, which the server
// does check. It starts with the newest that the client knows, and reads another after a
// conflict.
func (c *call) sendToUID(ctx context.Context, uid types.UID, version string, send func(version string) (api.Object, error)) (api.Object, error) {
	for _, held := range c.client.caches.Held(c.typ, c.resource, c.key) {
		if held.UID == uid && (version == "" || store.After(held.Version, version)) {
			version = held.Version
		}
	}
	for rereads := 0; ; rereads++ {
		if version == "" {
			live, err := c.get(ctx)
			if err != nil {
				return nil, err
			}
			if live.GetUID() != uid {
				return nil, c.conflict(errReplaced)
			}
			version = live.GetResourceVersion()
		}
		obj, err := send(version)
		if !apierrors.IsConflict(err) || apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) || rereads == maxRereads {
			return obj, err
		}
		version = ""
	}
}
