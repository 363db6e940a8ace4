package apiserver

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	openapierrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// validateCustom checks obj against its CRD's schema, CEL rules apart. As on a real
// server, an update may keep an invalid value that it does not change.
func validateCustom(res *resource, old, obj *object) field.ErrorList {
	s := res.schema()
	if s == nil {
		return nil
	}
	errs := checkSchema(s, obj)
	if len(errs) == 0 || old == nil {
		return errs
	}
	before := map[string]bool{}
	for _, err := range checkSchema(s, old) {
		before[err.Field+err.Detail] = true
	}
	was, is := map[string]any{}, map[string]any{}
	indexValues(was, nil, old.Object)
	indexValues(is, nil, obj.Object)
	return slices.DeleteFunc(errs, func(err *field.Error) bool {
		path := err.Field
		if err.Type == field.ErrorTypeRequired { // A missing field makes the enclosing object invalid.
			path = path[:max(0, strings.LastIndex(path, "."))]
		}
		return before[err.Field+err.Detail] && reflect.DeepEqual(was[path], is[path])
	})
}

// indexValues notes v and every value inside it under its path.
func indexValues(index map[string]any, path *field.Path, v any) {
	if path != nil {
		index[path.String()] = v
	}
	switch v := v.(type) {
	case map[string]any:
		for name, inner := range v {
			indexValues(index, path.Child(name), inner)
		}
	case []any:
		for i, item := range v {
			indexValues(index, path.Index(i), item)
		}
	}
}

func checkSchema(s *spec.Schema, obj *object) field.ErrorList {
	errs := findDuplicates(obj.Object, s, nil)
	for _, err := range validate.NewSchemaValidator(s, nil, "", strfmt.Default).Validate(obj.Object).Errors {
		errs = append(errs, toFieldError(err))
	}
	slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return errs
}

func toFieldError(err error) *field.Error {
	var failed *openapierrors.Validation
	if !errors.As(err, &failed) {
		return field.Invalid(nil, "", err.Error())
	}
	path := field.NewPath(strings.TrimPrefix(failed.Name, "."))
	switch failed.Code() {
	case openapierrors.RequiredFailCode:
		return field.Required(path, "")
	case openapierrors.InvalidTypeCode:
		return field.TypeInvalid(path, failed.Value, failed.Error())
	default:
		return field.Invalid(path, failed.Value, failed.Error())
	}
}

// findDuplicates checks the lists that are sets or maps, which OpenAPI does not know of.
func findDuplicates(v any, s *spec.Schema, path *field.Path) (errs field.ErrorList) {
	if s == nil {
		return nil
	}
	switch v := v.(type) {
	case map[string]any:
		for name, inner := range v {
			errs = append(errs, findDuplicates(inner, fieldSchema(s, name), path.Child(name))...)
		}
	case []any:
		seen := map[string]bool{}
		for i, item := range v {
			if id, unique := identify(item, s); unique {
				text := fmt.Sprintf("%#v", id)
				if seen[text] {
					errs = append(errs, field.Duplicate(path.Index(i), id))
				}
				seen[text] = true
			}
			errs = append(errs, findDuplicates(item, itemSchema(s), path.Index(i))...)
		}
	}
	return errs
}

// identify returns the part of a list's item that must be unique, if any must.
func identify(item any, list *spec.Schema) (id any, unique bool) {
	if list.Extensions[extListType] != "map" {
		return item, list.Extensions[extListType] == "set"
	}
	keys := map[string]any{}
	names, _ := list.Extensions.GetStringSlice(extListKeys)
	for _, name := range names {
		keys[name] = get[any](item, name)
	}
	return keys, true
}
