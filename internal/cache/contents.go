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
	if sameBytes(a, b) && a.(*packedBody).arrival == b.(*packedBody).arrival {
		return true
	}
	objA, errA := a.Read()
	objB, errB := b.Read()
	if errA != nil || errB != nil {
		return errA != nil && errB != nil && errA.Error() == errB.Error()
	}
	return reflect.DeepEqual(objA, objB) && decodingOf(a) == decodingOf(b)
}

// differsOnlyInVersion reports whether two entries hold the same readable object, apart from
// its resourceVersion. They must be of a Source that has a Transform, and so holds no protobuf.
func differsOnlyInVersion(was, is *store.Entry) bool {
	if was == nil || is == nil || was.UID != is.UID {
		return false
	}
	a, wasDecoded := was.Body.(decodedBody)
	b, isDecoded := is.Body.(decodedBody)
	if !wasDecoded || !isDecoded {
		return sameBytes(was.Body, is.Body)
	}
	before := api.Copy(a.obj)
	before.SetResourceVersion(is.Version)
	return reflect.DeepEqual(before, b.obj)
}

// sameBytes reports whether both bodies are packed, and into the same bytes.
func sameBytes(a, b store.Body) (same bool) {
	x, _ := a.(*packedBody)
	y, _ := b.(*packedBody)
	if x != nil && y != nil && x.proto == y.proto {
		x.open(func(one []byte) { y.open(func(other []byte) { same = bytes.Equal(one, other) }) })
	}
	return same
}
