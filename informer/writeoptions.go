package informer

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/api"
)

// A WriteOption adjusts one write. One that does not apply to the write is an
// error.
type WriteOption func(*writeOptions)

type writeOptions struct {
	subresource, manager       string
	dryRun, force, ifUnchanged bool
	onLatest, allowUnknown     bool
	propagation                *metav1.DeletionPropagation
	gracePeriod                *int64
}

// Subresource sends the write to a subresource, such as "status" or "approval".
// If the server answers with another kind, as it does for "scale", the object is
// then read from the server. It does not apply to Delete or Evict.
func Subresource(name string) WriteOption {
	return func(o *writeOptions) { o.subresource = name }
}

// DryRun has the server check the write and store nothing. No cache shows it.
func DryRun() WriteOption {
	return func(o *writeOptions) { o.dryRun = true }
}

// FieldManager names the writer in managedFields. The default is the program's
// name, from its user agent. It does not apply to Delete or Evict, and Apply has its own.
func FieldManager(name string) WriteOption {
	return func(o *writeOptions) { o.manager = name }
}

// Force makes an apply take over the fields that other managers own, instead of
// failing with a conflict.
func Force() WriteOption {
	return func(o *writeOptions) { o.force = true }
}

// Propagation says what Delete does to the object's dependents. The default is
// Background, as in kubectl, unless the object already has the garbage collector's finalizer
// for another.
func Propagation(p metav1.DeletionPropagation) WriteOption {
	return func(o *writeOptions) { o.propagation = &p }
}

// GracePeriod gives a deleted object this long to stop, rounded up to seconds. The
// default is the object's own. Zero removes a Pod without waiting for its node.
func GracePeriod(d time.Duration) WriteOption {
	seconds := int64((max(d, 0) + time.Second - 1) / time.Second)
	return func(o *writeOptions) { o.gracePeriod = &seconds }
}

// IfUnchanged makes Delete, Evict or Patch fail with a conflict if the object has changed
// since it was read. Update and Modify always do, if the object has a resourceVersion. With this
// option, one that has none is an error, unless the server has no versions at all.
func IfUnchanged() WriteOption {
	return func(o *writeOptions) { o.ifUnchanged = true }
}

// OnLatest makes Modify change the newest version of the object that the Client knows of. After
// a conflict it reads the object and calls the function again, up to 5 times. It never moves on
// to another object that has taken the name. Use it for a change that is right whatever else has
// changed, on an object that changes faster than a run takes.
func OnLatest() WriteOption {
	return func(o *writeOptions) { o.onLatest = true }
}

// AllowUnknown lets the server drop the fields that it does not know, as when a Go type is newer
// than its CRD. By default, giving one a value is an error. It does not apply to an apply, which
// the server always refuses then.
func AllowUnknown() WriteOption {
	return func(o *writeOptions) { o.allowUnknown = true }
}

// A verb is a kind of write, as messages name it.
type verb string

const (
	getting   verb = "getting"
	creating  verb = "creating"
	updating  verb = "updating"
	patching  verb = "patching"
	modifying verb = "modifying"
	applying  verb = "applying"
	deleting  verb = "deleting"
	evicting  verb = "evicting"
	ensuring  verb = "ensuring"
)

// parseOptions gathers opts, and refuses those that v would ignore.
func parseOptions(v verb, opts []WriteOption) (o writeOptions, err error) {
	applyOptions(&o, opts, "WriteOption")
	deletes := v == deleting || v == evicting
	for _, rule := range []struct {
		name           string
		given, applies bool
	}{
		{"Subresource", o.subresource != "", !deletes},
		{"FieldManager", o.manager != "", !deletes},
		{"Force", o.force, v == applying},
		{"Propagation", o.propagation != nil, deletes},
		{"GracePeriod", o.gracePeriod != nil, deletes},
		{"IfUnchanged", o.ifUnchanged, v != creating && v != applying && !o.onLatest},
		{"OnLatest", o.onLatest, v == modifying},
		{"AllowUnknown", o.allowUnknown, v != applying && !deletes},
	} {
		if rule.given && !rule.applies {
			return o, api.Misusef("the option %s does not apply", rule.name)
		}
	}
	return o, nil
}
