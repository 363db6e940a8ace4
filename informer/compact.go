package informer

import (
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconq/reconq/internal/pack"
	"github.com/reconq/reconq/internal/wire"
)

// Compact holds objects encoded and compressed, in a fraction of the memory.
// Every read and every event decodes a private copy, equal to what a plain cache
// gives, which the caller may change.
//
// The price is tens of microseconds for each object read, and about a megabyte for
// the compressor while objects are changing. Its dictionary is made of a few of the
// objects, whose bytes stay in memory after they are deleted. Compact does not suit a
// small cache, or one that is listed whole in every reconcile.
func Compact() Option {
	return func(o *options) { o.compact = true }
}

// Above this size the allocator's rounding costs more than Go's structs do, so
// data that does not compress is smaller decoded.
const maxUncompressed = 8 << 10

// compact chooses how to hold obj, which was decoded from raw and then perhaps
// transformed.
func (s *source[T]) compact(r *resource, obj T, raw wire.Object) body[T] {
	encoded, ok := s.lossless(r, obj, raw)
	if !ok {
		return copied[T]{shared[T]{obj}}
	}
	data := s.packer.Pack(encoded.Data)
	if !data.Compressed() && len(encoded.Data) > maxUncompressed {
		return copied[T]{shared[T]{obj}}
	}
	return &packed[T]{r, data, encoded.Proto, internLabels(obj.GetLabels())}
}

// lossless returns an encoding that decodes to exactly obj, if there is one. JSON
// forgets whether a list was empty or absent, and a transform may set fields that
// no encoding has, so all but plain protobuf is checked.
func (s *source[T]) lossless(r *resource, obj T, raw wire.Object) (wire.Object, bool) {
	var encoded wire.Object
	var err error
	if m, ok := any(obj).(wire.Message); ok && raw.Proto {
		encoded.Proto = true
		if encoded.Data, err = m.Marshal(); err == nil && s.transform == nil {
			return encoded, true
		}
	} else {
		encoded.Data, err = json.Marshal(obj)
	}
	candidates := []wire.Object{encoded, raw}
	if err != nil {
		candidates = candidates[1:]
	}
	for _, candidate := range candidates {
		if again, err := decodeCached[T](r, candidate); err == nil && reflect.DeepEqual(again, obj) {
			return candidate, true
		}
	}
	return wire.Object{}, false
}

// copied holds a decoded object, and gives each reader a copy.
type copied[T Object] struct{ shared[T] }

func (c copied[T]) object() T { return deepCopy(c.obj) }

// packed holds an encoded object, and its labels apart so that a selector needs
// no decoding.
type packed[T Object] struct {
	resource *resource
	data     pack.Packed
	proto    bool
	set      labelSet
}

func (p *packed[T]) labels() labels.Labels { return p.set }

func (p *packed[T]) object() (obj T) {
	err := p.data.Read(func(data []byte) (err error) {
		obj, err = decodeCached[T](p.resource, wire.Object{Data: data, Proto: p.proto})
		return err
	})
	if err != nil {
		panic(fmt.Sprintf("informer: a compact object of %v no longer decodes: %v", p.resource, err))
	}
	return obj
}

// A labelSet is labels in one string, which objects with equal labels share: each
// key and each value follows its length, in two bytes.
type labelSet struct{ unique.Handle[string] }

func internLabels(set map[string]string) labelSet {
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(set)) {
		for _, s := range [...]string{key, set[key]} {
			s = s[:min(len(s), 1<<16-1)] // valid labels are far shorter
			text = binary.BigEndian.AppendUint16(text, uint16(len(s)))
			text = append(text, s...)
		}
	}
	return labelSet{unique.Make(string(text))}
}

// all yields each label.
func (l labelSet) all(yield func(key, value string) bool) {
	rest := l.Value()
	next := func() (s string) {
		end := 2 + (int(rest[0])<<8 | int(rest[1]))
		s, rest = rest[2:end], rest[end:]
		return s
	}
	for rest != "" {
		if key, value := next(), next(); !yield(key, value) {
			return
		}
	}
}

func (l labelSet) Lookup(label string) (string, bool) {
	for key, value := range l.all {
		if key == label {
			return value, true
		}
	}
	return "", false
}

func (l labelSet) Has(label string) bool {
	_, ok := l.Lookup(label)
	return ok
}

func (l labelSet) Get(label string) string {
	value, _ := l.Lookup(label)
	return value
}
