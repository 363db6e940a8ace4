package informer

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/write"
)

// A WriteOption adjusts one write. One that does not apply to the write is an
// error.
type WriteOption func(*writeOptions)

type writeOptions write.Options

// Subresource sends the write to a subresource, such as "status" or "approval".
// If the server answers with another kind, as it does for "scale", the object is
// then read from the server. It does not apply to Delete or Evict.
func Subresource(name string) WriteOption {
	return func(o *writeOptions) { o.Subresource = name }
}

// DryRun has the server check the write and store nothing. No cache shows it.
func DryRun() WriteOption {
	return func(o *writeOptions) { o.DryRun = true }
}

// FieldManager names the writer in managedFields. The default is the program's
// name, from its user agent. It does not apply to Delete or Evict, and Apply has its own.
func FieldManager(name string) WriteOption {
	return func(o *writeOptions) { o.Manager = name }
}

// Force makes an apply take over the fields that other managers own, instead of
// failing with a conflict.
func Force() WriteOption {
	return func(o *writeOptions) { o.Force = true }
}

// Propagation says what Delete does to the object's dependents. The default is
// Background, as in kubectl, unless the object already has the garbage collector's finalizer
// for another policy.
func Propagation(p metav1.DeletionPropagation) WriteOption {
	return func(o *writeOptions) { o.Propagation = &p }
}

// GracePeriod gives a deleted object this long to stop, rounded up to seconds. The
// default is the object's own. Zero removes a Pod without waiting for its node.
func GracePeriod(d time.Duration) WriteOption {
	seconds := int64((max(d, 0) + time.Second - 1) / time.Second)
	return func(o *writeOptions) { o.GracePeriod = &seconds }
}

// IfUnchanged makes Delete, Evict or Patch fail with a conflict if the object has changed since it was read.
// Update and Modify do so without the option, if the object has a resourceVersion. With this option, an
// object that has no resourceVersion is an error, unless the server has no versions at all.
func IfUnchanged() WriteOption {
	return func(o *writeOptions) { o.IfUnchanged = true }
}

// OnLatest makes Modify change the newest version of the object that the Client knows of. After
// a conflict it reads the object and calls the function again, up to 5 times. It never moves on
// to another object that has taken the name. Use it for a change that is right whatever else has
// changed, on an object that changes faster than a run takes.
func OnLatest() WriteOption {
	return func(o *writeOptions) { o.OnLatest = true }
}

// Recreate lets Children.Ensure delete a child and make it again, when the change that it wants is
// one to an immutable field. The child is deleted only if the server refuses the change with a 422 that
// no repair cures, and a dry run shows that the wanted object could be created. Until the old child has
// gone, Ensure returns a queue.Waiting.
//
// p says what becomes of the child's dependents: with Orphan, a new StatefulSet takes over the old
// one's Pods. The child's own contents are lost, so a Secret's generated password may be generated anew.
// If the wanted object sets no spec.replicas, the new child starts with the old one's, unless the program was
// not running when the old one went.
//
// Orphan and Foreground wait for the garbage collector, which a bare API server such as envtest's
// lacks. A shadow reports the delete, but not the child that would follow.
func Recreate(p metav1.DeletionPropagation) WriteOption {
	return func(o *writeOptions) { o.Recreate = &p }
}

// AllowUnknown lets the server drop a value, as it does when a Go type is newer than its CRD, or a field
// is behind a closed feature gate. It also lets the server store a default of true for a false that
// was omitted. By default each of these is an error.
//
// In an apply the server refuses every field that it does not know. So it lets Apply and Children.Ensure lose
// only a field that the server knows.
func AllowUnknown() WriteOption {
	return func(o *writeOptions) { o.AllowUnknown = true }
}
