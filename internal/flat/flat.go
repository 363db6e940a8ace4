// Package flat turns a Go value into bytes and back, by a plan that it makes from the value's
// type. What comes out is reflect.DeepEqual to what went in, and shares nothing with it that
// can be changed. Each slice's capacity is its length.
//
// Struct tags and methods play no part, and unexported fields are included. The bytes mean
// something only to the process that made them, so they must never be stored or sent.
//
// A value cannot be packed if it holds any of these:
//
//   - A func, a channel or an unsafe.Pointer that is not nil.
//   - A cycle, or anything else that is nested over 1,000 levels deep.
//   - A map whose keys are neither strings nor integers.
//   - A pointer or an interface in an unexported field, since the type's own package may
//     compare its address, as net/netip does. Those of time.Time, resource.Quantity and
//     unique.Handle[string] are understood.
//
// This is the only package of the library that uses unsafe.
package flat

import (
	"bytes"
	"reflect"
	"strings"
	"sync"
	"unsafe"
)

// With calls use with the packed form of what the pointer v points to, and reports true. If
// that cannot be packed it only reports false. use must not keep the bytes.
//
// Two values of one type give the same bytes exactly if they are deeply equal, except that
// floats are compared by their bits.
func With(v any, use func(packed []byte)) (ok bool) {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.out, w.failed = w.out[:0], false
	w.value(open(v))
	if !w.failed {
		use(w.out)
	}
	return !w.failed
}

var writers = sync.Pool{New: func() any { return new(writer) }}

// Matches reports whether packed is what With gives for the pointer v.
func Matches(packed []byte, v any) (same bool) {
	With(v, func(own []byte) { same = bytes.Equal(own, packed) })
	return same
}

// Unpack fills the zero value that into points to. data must be what With gave for a
// pointer of the same type.
//
// Every string in the result is a part of data, and so keeps all of it alive: see [Detach].
func Unpack(data string, into any) {
	p, address := open(into)
	r := reader{data: data}
	r.leaves(p.leaves, address)
}

// UnpackThrough is Unpack that may stop once it has filled one field. field is a pointer to
// that field of *into.
func UnpackThrough(data string, into, field any) {
	p, address := open(into)
	leaves, f := p.leaves, reflect.ValueOf(field)
	if start := f.Pointer() - uintptr(address); start < p.typ.Size() {
		for end := start + f.Type().Elem().Size(); len(leaves) > 0 && leaves[len(leaves)-1].offset >= end; {
			leaves = leaves[:len(leaves)-1]
		}
	}
	r := reader{data: data}
	r.leaves(leaves, address)
}

// Copy returns a pointer to a deep copy of what the pointer v points to. It reports false if
// that cannot be packed.
func Copy[P any](v P) (copied P, ok bool) {
	ok = With(v, func(packed []byte) {
		copied = reflect.New(reflect.TypeOf(v).Elem()).Interface().(P)
		Unpack(string(packed), copied)
	})
	return copied, ok
}

// Detach returns a value that is == key, and whose strings have memory of their own. Use it
// on what is kept for long and may have come from an unpacked value.
func Detach[K comparable](key K) K {
	detach(planOf(reflect.TypeFor[K]()), unsafe.Pointer(&key))
	return key
}

func detach(p *plan, address unsafe.Pointer) {
	for i := range p.leaves {
		l := &p.leaves[i]
		field := unsafe.Add(address, l.offset)
		if l.kind == text {
			*(*string)(field) = strings.Clone(*(*string)(field))
		} else if l.typ.Kind() == reflect.Interface && !l.isZero(field) {
			v := l.at(field)
			held := addressable(v.Elem())
			detach(planOf(v.Elem().Type()), held.UnsafePointer())
			v.Set(held.Elem())
		}
	}
}

// open returns the plan and the address of what a pointer points to.
func open(pointer any) (*plan, unsafe.Pointer) {
	v := reflect.ValueOf(pointer)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		panic("flat: a pointer is needed, and it must not be nil")
	}
	return planOf(v.Type().Elem()), v.UnsafePointer()
}

// addressable returns a pointer to a shallow copy of v.
func addressable(v reflect.Value) reflect.Value {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer
}
