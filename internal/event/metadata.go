package event

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A MetadataSource is a cached object, whose metadata can be decoded without the rest.
type MetadataSource interface {
	// Metadata returns a new value, which may lack the name, namespace, UID and version.
	Metadata() metav1.Object
}

// A Metadata stands in for a cached object. Its name, namespace, UID and version cost nothing
// to read, and they are all that a queue asks for. The rest is decoded when it is first used.
type Metadata struct {
	typeMeta metav1.TypeMeta
	key      types.NamespacedName
	uid      types.UID
	version  string
	facts    Facts

	source  MetadataSource
	once    sync.Once
	decoded metav1.Object
}

// NewMetadata returns the Metadata of one version of an object.
func NewMetadata(kind string, key types.NamespacedName, uid types.UID, version string, source MetadataSource) metav1.Object {
	return &Metadata{typeMeta: metav1.TypeMeta{Kind: kind}, key: key, uid: uid, version: version, source: source}
}

func (m *Metadata) rest() metav1.Object {
	m.once.Do(func() { m.decoded = m.source.Metadata() })
	return m.decoded
}

// GetObjectKind states the kind, without a group or a version.
func (m *Metadata) GetObjectKind() schema.ObjectKind { return &m.typeMeta }

//revive:disable:exported The remaining methods are those of metav1.Object.

func (m *Metadata) GetNamespace() string        { return m.key.Namespace }
func (m *Metadata) SetNamespace(v string)       { m.key.Namespace = v }
func (m *Metadata) GetName() string             { return m.key.Name }
func (m *Metadata) SetName(v string)            { m.key.Name = v }
func (m *Metadata) GetUID() types.UID           { return m.uid }
func (m *Metadata) SetUID(v types.UID)          { m.uid = v }
func (m *Metadata) GetResourceVersion() string  { return m.version }
func (m *Metadata) SetResourceVersion(v string) { m.version = v }

func (m *Metadata) GetGenerateName() string             { return m.rest().GetGenerateName() }
func (m *Metadata) SetGenerateName(v string)            { m.rest().SetGenerateName(v) }
func (m *Metadata) GetGeneration() int64                { return m.rest().GetGeneration() }
func (m *Metadata) SetGeneration(v int64)               { m.rest().SetGeneration(v) }
func (m *Metadata) GetSelfLink() string                 { return m.rest().GetSelfLink() }
func (m *Metadata) SetSelfLink(v string)                { m.rest().SetSelfLink(v) }
func (m *Metadata) GetCreationTimestamp() metav1.Time   { return m.rest().GetCreationTimestamp() }
func (m *Metadata) SetCreationTimestamp(v metav1.Time)  { m.rest().SetCreationTimestamp(v) }
func (m *Metadata) GetDeletionTimestamp() *metav1.Time  { return m.rest().GetDeletionTimestamp() }
func (m *Metadata) SetDeletionTimestamp(v *metav1.Time) { m.rest().SetDeletionTimestamp(v) }
func (m *Metadata) GetDeletionGracePeriodSeconds() *int64 {
	return m.rest().GetDeletionGracePeriodSeconds()
}
func (m *Metadata) SetDeletionGracePeriodSeconds(v *int64)         { m.rest().SetDeletionGracePeriodSeconds(v) }
func (m *Metadata) GetLabels() map[string]string                   { return m.rest().GetLabels() }
func (m *Metadata) SetLabels(v map[string]string)                  { m.rest().SetLabels(v) }
func (m *Metadata) GetAnnotations() map[string]string              { return m.rest().GetAnnotations() }
func (m *Metadata) SetAnnotations(v map[string]string)             { m.rest().SetAnnotations(v) }
func (m *Metadata) GetFinalizers() []string                        { return m.rest().GetFinalizers() }
func (m *Metadata) SetFinalizers(v []string)                       { m.rest().SetFinalizers(v) }
func (m *Metadata) GetOwnerReferences() []metav1.OwnerReference    { return m.rest().GetOwnerReferences() }
func (m *Metadata) SetOwnerReferences(v []metav1.OwnerReference)   { m.rest().SetOwnerReferences(v) }
func (m *Metadata) GetManagedFields() []metav1.ManagedFieldsEntry  { return m.rest().GetManagedFields() }
func (m *Metadata) SetManagedFields(v []metav1.ManagedFieldsEntry) { m.rest().SetManagedFields(v) }
