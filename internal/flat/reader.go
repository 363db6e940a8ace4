package flat

import (
	"math"
	"reflect"
	"time"
	"unique"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
)

// A reader unpacks one value. Each method mirrors the writer's of the same name.
//
// Types and offsets come from the plan and never from the data, so wrong data can make it
// panic, but cannot make it write to the wrong place.
type reader struct {
	data string
	next int
}

func (r *reader) number() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.data[r.next]
		r.next++
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
}

func (r *reader) text() string {
	length := int(r.number())
	r.next += length
	return r.data[r.next-length : r.next]
}

// leaves fills a zero value. It stops early if it is given only the first of the value's leaves.
func (r *reader) leaves(leaves []leaf, address unsafe.Pointer) {
	for i := -1; ; {
		distance := int(r.number())
		i += distance
		if distance == 0 || i >= len(leaves) {
			return
		}
		l := &leaves[i]
		r.leaf(l, unsafe.Add(address, l.offset))
	}
}

// value returns a pointer to a new value.
func (r *reader) value(p *plan) reflect.Value {
	v := reflect.New(p.typ)
	r.leaves(p.leaves, v.UnsafePointer())
	return v
}

func (r *reader) leaf(l *leaf, field unsafe.Pointer) {
	switch l.kind {
	case bits8:
		*(*uint8)(field) = uint8(r.number())
	case bits16:
		*(*uint16)(field) = uint16(r.number())
	case bits32:
		*(*uint32)(field) = uint32(r.number())
	case bits64:
		*(*uint64)(field) = r.number()
	case text:
		*(*string)(field) = r.text()
	case byteSlice:
		data := []byte(r.text())
		*(*[]byte)(field) = data[:len(data):len(data)]
	case slice:
		r.slice(l, field)
	case pointer:
		*(*unsafe.Pointer)(field) = r.value(l.elem).UnsafePointer()
	case location:
		if place := r.number(); place > 0 {
			*(**time.Location)(field) = sharedLocations[place-1]
		} else {
			*(*unsafe.Pointer)(field) = r.value(l.elem).UnsafePointer()
		}
	case handle:
		*(*unique.Handle[string])(field) = unique.Make(r.text())
	case textMap:
		*(*map[string]string)(field) = readMap(r, r.text)
	case quantityMap:
		*(*map[string]resource.Quantity)(field) = r.quantities(l.elem)
	case anyMap:
		*(*map[string]any)(field) = readMap(r, r.any)
	case otherMap:
		l.at(field).Set(r.otherMap(l))
	case emptyInterface:
		*(*any)(field) = r.any()
	case otherInterface:
		l.at(field).Set(r.typed())
	}
}

func (r *reader) slice(l *leaf, field unsafe.Pointer) {
	s, length, size := (*sliceHeader)(field), int(r.number()), l.elem.typ.Size()
	if length == 0 {
		l.at(field).Set(reflect.MakeSlice(l.typ, 0, 0))
		return
	}
	l.at(field).Grow(length) // Unlike MakeSlice, it allocates no header.
	s.length, s.capacity = length, length
	for i := range uintptr(length) {
		r.leaves(l.elem.leaves, unsafe.Add(s.data, i*size))
	}
}

func readMap[V any](r *reader, read func() V) map[string]V {
	length := r.number()
	m := make(map[string]V, length)
	for range length {
		key := r.text()
		m[key] = read()
	}
	return m
}

func (r *reader) quantities(p *plan) map[string]resource.Quantity {
	var q resource.Quantity // It escapes, so one serves every entry.
	return readMap(r, func() resource.Quantity {
		q = resource.Quantity{}
		r.leaves(p.leaves, unsafe.Pointer(&q))
		return q
	})
}

func (r *reader) otherMap(l *leaf) reflect.Value {
	length := int(r.number())
	m := reflect.MakeMapWithSize(l.typ, length)
	e := l.entries.Get().(*mapEntry)
	key, elem := e.addresses()
	for range length {
		r.leaves(l.key.leaves, key)
		r.leaves(l.elem.leaves, elem)
		m.SetMapIndex(e.key, e.elem)
		e.clear()
	}
	l.entries.Put(e)
	return m
}

func (r *reader) any() any {
	switch r.number() {
	case isNil:
		return nil
	case isFalse:
		return false
	case isTrue:
		return true
	case isString:
		return r.text()
	case isInt64:
		return int64(r.number())
	case isFloat64:
		return math.Float64frombits(r.number())
	case isList:
		list := make([]any, r.number())
		for i := range list {
			list[i] = r.any()
		}
		return list
	case isObject:
		return readMap(r, r.any)
	}
	return r.typed().Interface()
}

func (r *reader) typed() reflect.Value {
	p, _ := plansByNumber.Load(r.number())
	return r.value(p.(*plan)).Elem()
}
