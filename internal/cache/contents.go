package cache

import (
	"bytes"
	"reflect"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// sameContents reports whether two bodies of one version of an object are interchangeable. The
// version does not say so: a change to a CRD's schema or conversion changes how the server shows
// its objects, and leaves their versions alone. A field that the Go type lacks counts too, since a
// write must know whether there is one to preserve.
func sameContents(a, b store.Body) bool {
	if sameBytes(a, b) {
		return true
	}
	objA, errA := a.Read()
	objB, errB := b.Read()
	if errA != nil || errB != nil {
		return errA != nil && errB != nil && errA.Error() == errB.Error()
	}
	return reflect.DeepEqual(objA, objB) && decodingOf(a) == decodingOf(b)
}

// sameBytes is the quick way to find that two bodies have the same contents.
func sameBytes(a, b store.Body) (same bool) {
	x, _ := a.(*packedBody)
	y, _ := b.(*packedBody)
	if x != nil && y != nil && x.proto == y.proto && x.arrival == y.arrival {
		x.open(func(one []byte) { y.open(func(other []byte) { same = bytes.Equal(one, other) }) })
	}
	return same
}

func decodingOf(b store.Body) (d api.Decoding) {
	if readable, ok := b.(interface{ decoding() api.Decoding }); ok {
		d = readable.decoding()
	}
	return d
}
