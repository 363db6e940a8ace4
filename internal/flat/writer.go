package flat

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unique"
	"unsafe"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxDepth ends the walk of a cycle.
const maxDepth = 1000

// A writer packs one value at a time.
type writer struct {
	out    []byte
	depth  int
	failed bool

	// Each is a stack of the entries of the maps that are being written.
	texts      []entry[string]
	quantities []entry[resource.Quantity]
	anys       []entry[any]
}

type entry[V any] struct {
	key   string
	value V
}

func (w *writer) number(n uint64) { w.out = binary.AppendUvarint(w.out, n) }

func (w *writer) text(s string) {
	w.number(uint64(len(s)))
	w.out = append(w.out, s...)
}

// descend reports whether the writer may go one level deeper. If so, the caller must ascend.
func (w *writer) descend() bool {
	w.failed = w.failed || w.depth == maxDepth
	if !w.failed {
		w.depth++
	}
	return !w.failed
}

func (w *writer) ascend() { w.depth-- }

func (w *writer) value(p *plan, address unsafe.Pointer) {
	if !w.descend() {
		return
	}
	last := -1
	for i := range p.leaves {
		l := &p.leaves[i]
		if field := unsafe.Add(address, l.offset); !l.isZero(field) {
			w.number(uint64(i - last))
			w.leaf(l, field)
			last = i
		}
	}
	w.number(0)
	w.ascend()
}

// leaf writes a leaf that is not zero.
func (w *writer) leaf(l *leaf, field unsafe.Pointer) {
	switch l.kind {
	case bits8, bits16, bits32, bits64:
		w.number(l.bits(field))
	case text:
		w.text(*(*string)(field))
	case byteSlice:
		data := *(*[]byte)(field)
		w.number(uint64(len(data)))
		w.out = append(w.out, data...)
	case slice:
		s, size := (*sliceHeader)(field), l.elem.typ.Size()
		w.number(uint64(s.length))
		for i := range uintptr(s.length) {
			w.value(l.elem, unsafe.Add(s.data, i*size))
		}
	case pointer:
		w.value(l.elem, *(*unsafe.Pointer)(field))
	case location:
		place := slices.Index(sharedLocations[:], *(**time.Location)(field)) + 1
		w.number(uint64(place))
		if place == 0 {
			w.value(l.elem, *(*unsafe.Pointer)(field))
		}
	case handle:
		w.text((*unique.Handle[string])(field).Value())
	case textMap:
		writeMap(w, &w.texts, *(*map[string]string)(field), func(s *string) { w.text(*s) })
	case quantityMap:
		writeMap(w, &w.quantities, *(*map[string]resource.Quantity)(field), func(q *resource.Quantity) { w.value(l.elem, unsafe.Pointer(q)) })
	case anyMap:
		w.object(*(*map[string]any)(field))
	case otherMap:
		w.otherMap(l, l.at(field))
	case emptyInterface:
		w.any((*any)(field))
	case otherInterface:
		w.typed(l.at(field).Elem())
	case opaque:
		w.failed = true
	}
}

// writeMap writes a map's entries in the order of their keys, so that equal maps give equal bytes.
func writeMap[V any](w *writer, stack *[]entry[V], m map[string]V, write func(*V)) {
	start := len(*stack)
	for key, value := range m {
		*stack = append(*stack, entry[V]{key: key, value: value})
	}
	entries := (*stack)[start:]
	slices.SortFunc(entries, func(a, b entry[V]) int { return strings.Compare(a.key, b.key) })
	w.number(uint64(len(entries)))
	for i := range entries {
		w.text(entries[i].key)
		write(&entries[i].value)
	}
	clear((*stack)[start:])
	*stack = (*stack)[:start]
}

func (w *writer) object(m map[string]any) { writeMap(w, &w.anys, m, w.any) }

// otherMap writes the entries as they come, and then sorts them by their bytes.
func (w *writer) otherMap(l *leaf, m reflect.Value) {
	w.number(uint64(m.Len()))
	start, spans := len(w.out), make([][2]int, 0, 8)
	e := l.entries.Get().(*mapEntry)
	key, elem := e.addresses()
	for entries := m.MapRange(); entries.Next(); {
		e.key.SetIterKey(entries)
		e.elem.SetIterValue(entries)
		from := len(w.out)
		w.value(l.key, key)
		w.value(l.elem, elem)
		spans = append(spans, [2]int{from, len(w.out)})
	}
	e.clear()
	l.entries.Put(e)

	slices.SortFunc(spans, func(a, b [2]int) int { return bytes.Compare(w.out[a[0]:a[1]], w.out[b[0]:b[1]]) })
	end := len(w.out)
	for _, s := range spans {
		w.out = append(w.out, w.out[s[0]:s[1]]...)
	}
	w.out = append(w.out[:start], w.out[end:]...)
}

func (w *writer) any(field *any) {
	if !w.descend() {
		return
	}
	if !w.json(*field) {
		w.number(isOther)
		w.typed(reflect.ValueOf(*field))
	}
	w.ascend()
}

// json writes v if a JSON decoder could have made it, and reports whether it did.
func (w *writer) json(v any) bool {
	switch v := v.(type) {
	case nil:
		w.number(isNil)
	case bool:
		if v {
			w.number(isTrue)
		} else {
			w.number(isFalse)
		}
	case string:
		w.number(isString)
		w.text(v)
	case int64:
		w.number(isInt64)
		w.number(uint64(v))
	case float64:
		w.number(isFloat64)
		w.number(math.Float64bits(v))
	case []any:
		if v == nil {
			return false
		}
		w.number(isList)
		w.number(uint64(len(v)))
		for i := range v {
			w.any(&v[i])
		}
	case map[string]any:
		if v == nil {
			return false
		}
		w.number(isObject)
		w.object(v)
	default:
		return false
	}
	return true
}

// typed writes what an interface holds, after the number of its type.
func (w *writer) typed(v reflect.Value) {
	p := planOf(v.Type())
	w.number(p.number)
	w.value(p, addressable(v).UnsafePointer())
}
