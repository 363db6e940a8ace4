package api

import (
	"reflect"
	"sync"
)

// A DeepCopyObject that is written by hand is easily left behind when its type gains a map, a
// slice or a pointer. Readers would then share that with the cache, and Modify would see no change
// in it. So each type's method is tried once on a sample, and its copies are completed if need be.

// Copy returns a deep copy of obj.
func Copy(obj Object) Object {
	copied := obj.DeepCopyObject().(Object)
	if isShallow(reflect.TypeOf(obj)) {
		unshare(reflect.ValueOf(copied), reflect.ValueOf(obj))
	}
	return copied
}

var shallowTypes sync.Map // from a reflect.Type to a bool

func isShallow(t reflect.Type) bool {
	shallow, ok := shallowTypes.Load(t)
	if !ok {
		shallow = sharesWithSample(t)
		shallowTypes.Store(t, shallow)
	}
	return shallow.(bool)
}

func sharesWithSample(t reflect.Type) (shares bool) {
	defer func() { shares = recover() != nil || shares }() // The method may not expect such a value.
	sample := reflect.New(t).Elem()
	fill(sample, map[reflect.Type]bool{})
	copied := sample.Interface().(Object).DeepCopyObject()
	return unshare(reflect.ValueOf(copied), sample)
}

// fill gives each exported map, slice and pointer in v one element. open has the types that v
// lies within, so that a recursive type ends.
func fill(v reflect.Value, open map[reflect.Type]bool) {
	t := v.Type()
	if open[t] {
		return
	}
	open[t] = true
	defer delete(open, t)
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if isStored(field) {
				fill(value, open)
			}
		}
	case !v.CanSet():
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem(), open)
	case v.Kind() == reflect.Map:
		value := reflect.New(t.Elem()).Elem()
		fill(value, open)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(reflect.Zero(t.Key()), value)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fallthrough
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), open)
		}
	}
}

// unshare gives v, a copy of original, its own of each exported map, slice and pointer that the
// two share. It reports whether there was any.
func unshare(v, original reflect.Value) (shared bool) {
	if !v.IsValid() || !original.IsValid() || v.Type() != original.Type() {
		return false
	}
	if v.CanSet() && isAlias(v, original) {
		v.Set(clone(v))
		shared = true
	}
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			shared = isStored(field) && unshare(value, original.FieldByIndex(field.Index)) || shared
		}
	case !v.CanInterface(): // It is not exported.
	case v.Kind() == reflect.Pointer:
		shared = unshare(v.Elem(), original.Elem()) || shared
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		for i := range min(v.Len(), original.Len()) {
			shared = unshare(v.Index(i), original.Index(i)) || shared
		}
	case v.Kind() == reflect.Interface && !v.IsNil():
		shared = unshareValue(v.Elem(), original.Elem(), v.Set)
	case v.Kind() == reflect.Map:
		for key, value := range v.Seq2() {
			shared = unshareValue(value, original.MapIndex(key), func(own reflect.Value) { v.SetMapIndex(key, own) }) || shared
		}
	}
	return shared
}

// unshareValue is unshare for what lies in a map or an interface, and so cannot be changed in place.
func unshareValue(v, original reflect.Value, store func(reflect.Value)) (shared bool) {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	shared = unshare(own, original)
	if shared {
		store(own)
	}
	return shared
}

// isStored is false for a field that the server never sees, which may be shared on purpose.
func isStored(field reflect.StructField) bool { return field.Tag.Get("json") != "-" }

func isAlias(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		holdsAny := a.Kind() == reflect.Map || a.Type().Elem().Size() > 0 // Empty values all have one address.
		return holdsAny && !a.IsNil() && a.UnsafePointer() == b.UnsafePointer()
	}
	return false
}

// clone returns a shallow copy of a map, a slice or a pointer.
func clone(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Slice:
		return reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v)
	case reflect.Map:
		own := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			own.SetMapIndex(key, value)
		}
		return own
	}
	own := reflect.New(v.Type().Elem())
	own.Elem().Set(v.Elem())
	return own
}
