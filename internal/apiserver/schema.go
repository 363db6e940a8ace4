package apiserver

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/utils/lru"
)

// Kubernetes' extensions to OpenAPI.
const (
	extEmbedded    = "x-kubernetes-embedded-resource"
	extIntOrString = "x-kubernetes-int-or-string"
	extListKeys    = "x-kubernetes-list-map-keys"
	extListType    = "x-kubernetes-list-type"
	extPreserve    = "x-kubernetes-preserve-unknown-fields"
	extRules       = "x-kubernetes-validations"
)

// metadataSchema says how the lists and maps of ObjectMeta merge.
const metadataSchema = `{"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {
	"labels":      {"type": "object", "additionalProperties": {"type": "string"}},
	"annotations": {"type": "object", "additionalProperties": {"type": "string"}},
	"finalizers":  {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}},
	"ownerReferences": {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["uid"],
		"items": {"type": "object", "x-kubernetes-map-type": "atomic", "properties": {"uid": {"type": "string"}}}}}}`

// A model is what the server needs of the schemas of a kind's versions. It never
// changes, so clusters can share it.
type model struct {
	converter managedfields.TypeConverter // for server-side apply
	schemas   map[string]*spec.Schema     // by version; a built-in kind has none
	hasRules  bool                        // Some version has a CEL rule.
}

// models maps the hash of a kind and its schemas to their *model, which for a large
// CRD takes far longer to build than a test takes to run.
var models = lru.New(256)

// customModel returns a function that builds the model on first use. schemas has
// the openAPIV3Schema of each version, or nil for one that takes any content.
func customModel(kind schema.GroupKind, schemas map[string]any) func() (*model, error) {
	return sync.OnceValues(func() (*model, error) {
		data, err := json.Marshal(schemas)
		if err != nil {
			return nil, err
		}
		hash := sha256.Sum256(append(data, kind.String()...))
		if m, ok := models.Get(hash); ok {
			return m.(*model), nil
		}
		m, err := newModel(kind, data)
		if err != nil {
			return nil, fmt.Errorf("the schema of %s cannot be used: %w", kind, err)
		}
		models.Add(hash, m)
		return m, nil
	})
}

func newModel(kind schema.GroupKind, schemas []byte) (_ *model, err error) {
	m := &model{hasRules: bytes.Contains(schemas, []byte(`"`+extRules+`":[{`))}
	var metadata spec.Schema
	if err := errors.Join(json.Unmarshal(schemas, &m.schemas), json.Unmarshal([]byte(metadataSchema), &metadata)); err != nil {
		return nil, err
	}
	merging := map[string]*spec.Schema{}
	for version, s := range m.schemas {
		var root spec.Schema
		if s != nil {
			root = *s
		} else {
			root.AddExtension(extPreserve, true)
		}
		if err := expand(&root); err != nil {
			return nil, err
		}
		addObjectFields(root.Typed("object", ""))
		root.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": kind.Group, "version": version, "kind": kind.Kind}})
		if s != nil {
			*s = root
			root.Properties = maps.Clone(root.Properties)
		}
		merging[version] = root.SetProperty("metadata", metadata)
	}
	m.converter, err = managedfields.NewTypeConverter(merging, false)
	return m, err
}

// expand spells out, in s and below it, what Kubernetes' extensions imply.
func expand(s *spec.Schema) error {
	if s.Ref.String() != "" {
		return errors.New("$ref is not supported")
	}
	if s.Default != nil { // A default's whole numbers must be int64, as an object's are.
		data, err := json.Marshal(s.Default)
		s.Default = nil
		if err := errors.Join(err, json.Unmarshal(data, &s.Default)); err != nil {
			return err
		}
	}
	if hasExtension(s, extIntOrString) {
		s.AllOf = append(s.AllOf, spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"integer", "string"}}})
	}
	if hasExtension(s, extEmbedded) {
		addObjectFields(s.AddRequired("apiVersion", "kind"))
	}
	var errs []error
	for name, property := range s.Properties {
		errs = append(errs, expand(&property))
		s.Properties[name] = property
	}
	for _, inner := range []*spec.Schema{itemSchema(s), valueSchema(s)} {
		if inner != nil {
			errs = append(errs, expand(inner))
		}
	}
	return errors.Join(errs...)
}

// addObjectFields declares the fields that every Kubernetes object has.
func addObjectFields(s *spec.Schema) {
	for _, name := range []string{"apiVersion", "kind"} {
		if _, declared := s.Properties[name]; !declared {
			s.SetProperty(name, *spec.StringProperty())
		}
	}
	metadata := s.Properties["metadata"]
	metadata.AddExtension(extPreserve, true)
	s.SetProperty("metadata", metadata)
}

func hasExtension(s *spec.Schema, name string) bool { return s.Extensions[name] == true }

// itemSchema returns the schema of a list's items, or nil.
func itemSchema(s *spec.Schema) *spec.Schema {
	if s.Items == nil {
		return nil
	}
	return s.Items.Schema
}

// valueSchema returns the schema of a map's values, or nil.
func valueSchema(s *spec.Schema) *spec.Schema {
	if s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Schema
}

// fieldSchema returns the schema of an object's field or a map's entry, or nil.
func fieldSchema(s *spec.Schema, name string) *spec.Schema {
	if property, ok := s.Properties[name]; ok {
		return &property
	}
	return valueSchema(s)
}

// schema returns the resource's schema, or nil if it has none. If the schema cannot
// be used, it is nil too, and writes fail with the error from model.
func (r *resource) schema() *spec.Schema {
	if r.typed {
		return nil
	}
	m, err := r.model()
	if err != nil {
		return nil
	}
	return m.schemas[r.Version]
}
