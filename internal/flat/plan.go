package flat

import (
	"reflect"
	"sync"
	"time"
	"unique"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A plan lists the leaves of one Go type, in the order of their offsets. Structs and arrays
// are not leaves: their parts are.
//
// A packed value has only the leaves that are not zero. Each follows its distance in the list
// from the last such leaf, and a distance of zero ends the value.
type plan struct {
	typ    reflect.Type
	leaves []leaf
	number uint64 // stands for typ in a packed interface
}

type leaf struct {
	offset    uintptr
	kind      kind
	typ       reflect.Type
	key, elem *plan      // of a map; elem also of a pointer or a slice
	pointer   any        // a nil pointer to typ
	entries   *sync.Pool // of a map: has *mapEntry values
}

type kind uint8

const (
	bits8 kind = iota // These four are booleans and numbers.
	bits16
	bits32
	bits64
	text
	// The first word of each of the rest is nil exactly if the leaf is zero.
	byteSlice
	slice
	pointer
	location // a *time.Location
	handle   // a unique.Handle[string]
	// These three maps have strings as keys. They are common, and reflection is slow for maps.
	textMap
	quantityMap
	anyMap
	otherMap
	emptyInterface
	otherInterface
	opaque // It can be packed only while it is zero.
)

func (l *leaf) isZero(field unsafe.Pointer) bool {
	switch {
	case l.kind > text:
		return *(*unsafe.Pointer)(field) == nil
	case l.kind == text:
		return *(*string)(field) == ""
	}
	return l.bits(field) == 0
}

func (l *leaf) bits(field unsafe.Pointer) uint64 {
	switch l.kind {
	case bits8:
		return uint64(*(*uint8)(field))
	case bits16:
		return uint64(*(*uint16)(field))
	case bits32:
		return uint64(*(*uint32)(field))
	}
	return *(*uint64)(field)
}

// at returns the leaf at an address as a Value that can be set, even if it is unexported.
// reflect.NewAt would do the same, but looks the pointer type up each time.
func (l *leaf) at(field unsafe.Pointer) reflect.Value {
	pointer := l.pointer
	(*[2]unsafe.Pointer)(unsafe.Pointer(&pointer))[1] = field // An interface is a type and then a pointer.
	return reflect.ValueOf(pointer).Elem()
}

// A mapEntry gives a map's key and element the addresses that they lack inside the map. It is
// zero while it is in its pool.
type mapEntry struct{ key, elem reflect.Value }

func (e *mapEntry) addresses() (key, elem unsafe.Pointer) {
	return unsafe.Pointer(e.key.UnsafeAddr()), unsafe.Pointer(e.elem.UnsafeAddr())
}

func (e *mapEntry) clear() {
	e.key.SetZero()
	e.elem.SetZero()
}

// A sliceHeader is the layout of every slice.
type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

// Plans are kept for the life of the process, as types are.
var (
	plansByType   sync.Map // from a reflect.Type to its finished plan
	plansByNumber sync.Map // has the same plans

	planning sync.Mutex
	begun    = map[planKey]*plan{} // guarded by planning; it lets a recursive type refer to its own plan
)

type planKey struct {
	typ     reflect.Type
	private bool // The value lies in an unexported field.
}

func planOf(t reflect.Type) *plan {
	if p, ok := plansByType.Load(t); ok {
		return p.(*plan)
	}
	planning.Lock()
	defer planning.Unlock()
	p := planLocked(t, false)
	plansByNumber.Store(p.number, p)
	plansByType.Store(t, p)
	return p
}

func planLocked(t reflect.Type, private bool) *plan {
	key := planKey{typ: t, private: private}
	p := begun[key]
	if p == nil {
		p = &plan{typ: t, number: uint64(len(begun))}
		begun[key] = p
		p.addLocked(t, 0, private)
	}
	return p
}

// addLocked adds the leaves of a value of type t that lies at an offset.
func (p *plan) addLocked(t reflect.Type, offset uintptr, private bool) {
	switch {
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[unique.Handle[string]]():
		for f := range t.Fields() {
			promotes := f.Anonymous && f.Type.Kind() == reflect.Struct
			p.addLocked(f.Type, offset+f.Offset, private || !f.IsExported() && !promotes)
		}
	case t.Kind() == reflect.Array:
		for i := range uintptr(t.Len()) {
			p.addLocked(t.Elem(), offset+i*t.Elem().Size(), private)
		}
	case t.Kind() == reflect.Complex64:
		p.addLocked(reflect.TypeFor[[2]float32](), offset, private)
	case t.Kind() == reflect.Complex128:
		p.addLocked(reflect.TypeFor[[2]float64](), offset, private)
	default:
		l := leaf{offset: offset, kind: kindOf(t, private), typ: t, pointer: reflect.Zero(reflect.PointerTo(t)).Interface()}
		switch l.kind {
		case textMap, quantityMap, anyMap, otherMap:
			l.key = planLocked(t.Key(), private)
			l.entries = &sync.Pool{New: func() any { return &mapEntry{key: reflect.New(t.Key()).Elem(), elem: reflect.New(t.Elem()).Elem()} }}
			fallthrough
		case slice, pointer, location:
			l.elem = planLocked(t.Elem(), private)
		}
		p.leaves = append(p.leaves, l)
	}
}

func kindOf(t reflect.Type, private bool) kind {
	switch k := t.Kind(); {
	case k <= reflect.Float64:
		return map[uintptr]kind{1: bits8, 2: bits16, 4: bits32, 8: bits64}[t.Size()]
	case k == reflect.String:
		return text
	case k == reflect.Struct:
		return handle
	case k == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return byteSlice
	case k == reflect.Slice:
		return slice
	case k == reflect.Map:
		return kindOfMap(t, private)
	case t == reflect.TypeFor[*time.Location]():
		return location
	case k == reflect.Pointer && (!private || isPlainData(t.Elem())):
		return pointer
	case t == reflect.TypeFor[any]() && !private:
		return emptyInterface
	case k == reflect.Interface && !private:
		return otherInterface
	}
	return opaque
}

// isPlainData is true for the parts of a time zone and of a large or fractional Quantity,
// whose addresses are known to mean nothing.
func isPlainData(t reflect.Type) bool {
	return t.PkgPath() == "time" || t.PkgPath() == "gopkg.in/inf.v0"
}

func kindOfMap(t reflect.Type, private bool) kind {
	switch key := t.Key().Kind(); {
	case reflect.Int <= key && key <= reflect.Uintptr:
		return otherMap
	case key != reflect.String:
		return opaque
	case t.Elem().Kind() == reflect.String:
		return textMap
	case t.Elem() == reflect.TypeFor[resource.Quantity]():
		return quantityMap
	case t.Elem() == reflect.TypeFor[any]() && !private:
		return anyMap
	}
	return otherMap
}

// sharedLocations are known to package time by their addresses, and never change. A packed
// location starts with its place here, counted from one, or with zero if it is another.
var sharedLocations = [...]*time.Location{time.Local, time.UTC}

// A packed empty interface starts with one of these. The values of JSON need no plan.
const (
	isNil = iota
	isFalse
	isTrue
	isString
	isInt64
	isFloat64
	isList
	isObject
	isOther
)
