package cache

import (
	"fmt"

	"github.com/reconq/reconq/internal/api"
	"github.com/reconq/reconq/internal/store"
)

// An arrival is what a readable body remembers of the bytes that it came from.
type arrival api.Decoding

func (a arrival) decoding() api.Decoding { return api.Decoding(a) }

// A sharedBody holds an object that every reader is given.
type sharedBody struct {
	arrival
	obj api.Object
}

func (b sharedBody) Object() api.Object   { return b.obj }
func (b sharedBody) Labels() store.Labels { return labelMap(b.obj.GetLabels()) }
func (b sharedBody) Err() error           { return nil }

// A copiedBody holds a decoded object, and gives each reader a copy.
type copiedBody struct {
	arrival
	obj api.Object
}

func (b copiedBody) Object() api.Object   { return api.Copy(b.obj) }
func (b copiedBody) Labels() store.Labels { return labelMap(b.obj.GetLabels()) }
func (b copiedBody) Err() error           { return nil }

// A packedBody holds an encoded object, and its labels apart so that a selector needs
// no decoding.
type packedBody struct {
	source            *Source
	data              []byte
	labels            labelText
	proto, compressed bool
	arrival
}

func (b *packedBody) Labels() store.Labels { return b.labels }
func (b *packedBody) Err() error           { return nil }

func (b *packedBody) Object() (obj api.Object) {
	s := b.source
	decode := func(data []byte) (err error) {
		obj, _, err = s.spec.Type.Decode(s.resource.Load(), api.Raw{Data: data, Proto: b.proto})
		return err
	}
	var err error
	if b.compressed {
		err = s.packer.Read(b.data, decode)
	} else {
		err = decode(b.data)
	}
	if err != nil { // The same bytes were decoded when they arrived.
		panic(fmt.Sprintf("informer: a cached object of %s no longer decodes: %v", s.name(), err))
	}
	return obj
}

// An unreadableBody stands for an object that exists but cannot be shown.
type unreadableBody struct {
	cause  error
	labels store.Labels
}

func (b unreadableBody) Object() api.Object   { return nil }
func (b unreadableBody) Labels() store.Labels { return b.labels }
func (b unreadableBody) Err() error           { return b.cause }

// A noBody stands for an object of which only the name is wanted.
type noBody struct{}

func (noBody) Object() api.Object   { return nil }
func (noBody) Labels() store.Labels { return labelMap(nil) }
func (noBody) Err() error           { return nil }
