package apiserver

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// prune returns a copy of a custom object that has the defaults of its schema, and
// no field that the schema lacks. It also returns an error for each field that it
// dropped. With no schema it returns obj.
func (r *resource) prune(obj *object) (_ *object, dropped []error) {
	s := r.schema()
	if s == nil {
		return obj, nil
	}
	var p pruner
	pruned := &object{Object: p.fields(obj.Object, s, nil, hasExtension(s, extPreserve))}
	slices.Sort(p.unknown)
	for _, path := range p.unknown {
		dropped = append(dropped, fmt.Errorf("unknown field %q", path))
	}
	return pruned, dropped
}

// A pruner collects the paths of the fields that it drops.
type pruner struct{ unknown []string }

// value returns v as its schema has it. preserve keeps unknown fields, which a list passes on to its items.
func (p *pruner) value(v any, s *spec.Schema, path *field.Path, preserve bool) any {
	preserve = preserve || hasExtension(s, extPreserve)
	if v == nil && !s.Nullable {
		v = s.Default
	}
	switch v := v.(type) {
	case map[string]any:
		return p.fields(v, s, path, preserve)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = p.value(item, cmp.Or(itemSchema(s), emptySchema), path.Index(i), preserve)
		}
		return items
	default:
		return v
	}
}

var emptySchema = &spec.Schema{}

func (p *pruner) fields(given map[string]any, s *spec.Schema, path *field.Path, preserve bool) map[string]any {
	kept := make(map[string]any, len(given))
	for name, v := range given {
		switch inner := fieldSchema(s, name); {
		case inner != nil:
			if v = p.value(v, inner, path.Child(name), false); v != nil || inner.Nullable {
				kept[name] = v
			}
		case s.AdditionalProperties != nil: // additionalProperties is a bool here, and not a schema.
			kept[name] = p.value(v, emptySchema, path.Child(name), false)
		case preserve:
			kept[name] = v
		default:
			p.unknown = append(p.unknown, path.Child(name).String())
		}
	}
	for name, property := range s.Properties {
		if _, set := kept[name]; !set && property.Default != nil {
			kept[name] = p.value(property.Default, fieldSchema(s, name), path.Child(name), false)
		}
	}
	return kept
}
