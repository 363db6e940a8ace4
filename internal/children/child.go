package children

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/mergepatch"
	"github.com/reconq/reconq/internal/write"
)

// A child is one call of Ensure. This file says what is wanted of the object, and whether a stored
// one is that already. ensure.go and repair.go have the requests.
type child struct {
	*write.Call
	manager   string
	owner     api.Object
	ownerKind schema.GroupVersionKind

	want api.Object          // the caller's, copied and marked as the owner's child
	body mergepatch.Document // the fields that want sets, less its kind and name
	hash string
}

func newChild(call *write.Call, manager string, owner api.Object, want api.Object) (c *child, err error) {
	call.Options.Manager = manager
	c = &child{Call: call, manager: manager, owner: owner, want: api.Copy(want)}
	c.ownerKind, err = call.KindOf(owner)
	if err != nil {
		return nil, err
	}
	if !MayOwn(owner, c.Key.Namespace) {
		return nil, api.Misusef("a child of %s must be in its namespace, %s, or the garbage collector cannot find the owner", c.ownerName(), owner.GetNamespace())
	}
	if ref := metav1.GetControllerOfNoCopy(want); ref != nil && ref.UID != owner.GetUID() {
		return nil, api.Misusef("the wanted object names another controller, %s %s", ref.Kind, ref.Name)
	}
	c.mark()
	return c, c.encodeBody()
}

func (c *child) ownerName() string { return c.ownerKind.Kind + " " + c.owner.GetName() }

// mark makes want the owner's child. It may have been copied from a stored object, even from
// another child.
func (c *child) mark() {
	w := c.want
	w.SetNamespace(c.Key.Namespace)
	w.SetUID("")
	w.SetResourceVersion("")
	others := slices.DeleteFunc(w.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == c.owner.GetUID() })
	w.SetOwnerReferences(append(others, *metav1.NewControllerRef(c.owner, c.ownerKind)))
	w.SetLabels(withEntry(w.GetLabels(), ManagerLabel, c.manager))
	w.SetAnnotations(withEntry(w.GetAnnotations(), wantAnnotation, ""))

	if secret, ok := w.(*corev1.Secret); ok { // The server never returns stringData, nor removes what it made.
		for name, text := range secret.StringData {
			secret.Data = withEntry(secret.Data, name, []byte(text))
		}
		secret.StringData = nil
	}
}

func withEntry[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// encodeBody sets body and hash. A change to what is hashed costs every user one write for each child.
func (c *child) encodeBody() (err error) {
	c.body, err = EncodeWanted(c.want, c.Type.Form == api.BuiltIn)
	if err != nil {
		return api.Unencodable(err)
	}
	metadata, ok := c.body["metadata"].(mergepatch.Document)
	if !ok {
		return api.Misusef("the JSON of a %v has no metadata", c.Type.Go)
	}
	maps.DeleteFunc(c.body, func(name string, _ any) bool { return name == "apiVersion" || name == "kind" || name == "status" })
	maps.DeleteFunc(metadata, func(name string, _ any) bool {
		return !slices.Contains([]string{"labels", "annotations", "finalizers", "ownerReferences"}, name)
	})

	// Without its owners' UIDs, a child has the same hash in every cluster and in every test.
	hashed, hashedMetadata := maps.Clone(c.body), maps.Clone(metadata)
	delete(hashedMetadata, "ownerReferences")
	hashed["metadata"] = hashedMetadata
	if c.Resource.IsSecrets() { // With a hash, whoever may read the metadata could test guesses.
		delete(hashed, "data")
	}
	data, _ := json.Marshal(hashed) // It was parsed from JSON, and is written with its members in order.
	sum := sha256.Sum256(data)
	c.hash = hex.EncodeToString(sum[:16])
	c.want.GetAnnotations()[wantAnnotation] = c.hash
	metadata["annotations"].(mergepatch.Document)[wantAnnotation] = c.hash
	return nil
}

// isCurrent reports whether this very body was the last to be applied, and nobody has since changed
// a field in it.
func (c *child) isCurrent(stored api.Object) bool {
	entries := stored.GetManagedFields()
	applied := slices.IndexFunc(entries, c.isApplied)
	if applied < 0 || stored.GetAnnotations()[wantAnnotation] != c.hash || !hasUnhashed(stored, c.want) {
		return false
	}
	var content mergepatch.Document
	if c.Type.Form != api.BuiltIn {
		content = write.ContentOf(stored)
	}
	return Owns(fieldsOf(entries[applied]), c.body, content)
}

// isApplied reports whether e is the entry that the child's applies make.
func (c *child) isApplied(e metav1.ManagedFieldsEntry) bool {
	return e.Manager == c.manager && e.Subresource == "" && e.Operation == metav1.ManagedFieldsOperationApply
}

// fieldsOf returns nil for an entry that has no well-formed fields.
func fieldsOf(e metav1.ManagedFieldsEntry) mergepatch.Document {
	data, _ := cmp.Or(e.FieldsV1, new(metav1.FieldsV1)).MarshalJSON()
	set, _ := mergepatch.Parse(data)
	return set
}

// hasUnhashed reports whether stored has those of want's values that the hash leaves out.
func hasUnhashed(stored, want api.Object) bool {
	for _, ref := range want.GetOwnerReferences() {
		if !slices.ContainsFunc(stored.GetOwnerReferences(), func(other metav1.OwnerReference) bool { return reflect.DeepEqual(ref, other) }) {
			return false
		}
	}
	secret, ok := want.(*corev1.Secret)
	if !ok {
		return true
	}
	for name, value := range secret.Data {
		if !bytes.Equal(stored.(*corev1.Secret).Data[name], value) {
			return false
		}
	}
	return true
}

// These are stored in users' clusters, and must never change.
const (
	ManagerLabel   = "reconq.github.io/managed-by"
	wantAnnotation = "reconq.github.io/want"
)

// MayOwn reports whether the garbage collector would find owner from a child in the namespace.
func MayOwn(owner api.Object, namespace string) bool {
	return owner.GetNamespace() == "" || owner.GetNamespace() == namespace
}

// IsOrphaning reports whether owner is being deleted, and its dependents are to stay.
func IsOrphaning(owner api.Object) bool {
	return owner.GetDeletionTimestamp() != nil && slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
}
