package api

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/watch"
)

// An outline is what the library needs to know of a JSON object before it decodes it. It is
// made while the object is first read, so that the bytes are scanned only once.
type outline struct {
	size                          int  // of the object; it is zero in an outline that has yet to be made
	kind, metadata, managedFields span // Each is empty if the object lacks the member.
	applied                       bool // An entry of the managedFields is an Apply.
	hasStatus                     bool // There is a status, and it is not null.
}

// outlined returns r's outline. It is empty if the JSON is malformed.
func (r Raw) outlined() outline {
	if r.outline.size == len(r.Data) {
		return r.outline
	}
	in := readerOf(r.Data)
	if _, err := in.peekToken(); err != nil {
		return outline{}
	}
	o, err := in.outline(0)
	if err != nil {
		return outline{}
	}
	o.size = len(r.Data) // Space may follow.
	return o
}

// outline reads the object that starts at the next byte. Its spans are counted from origin, an
// offset in the current piece.
func (r *reader) outline(origin int) (o outline, err error) {
	// note reads a member's value, and stores its place.
	note := func(into *span, place span, read func() error) error {
		err := read()
		*into = span{start: place.start - origin, value: place.value - origin, end: r.offset() - origin}
		return err
	}
	inMetadata := func(name []byte, place span) error {
		if string(name) != `"managedFields"` || r.buffer[r.next] != '[' {
			return r.skipValue()
		}
		return note(&o.managedFields, place, func() (err error) {
			o.applied, err = r.anyApplied()
			return err
		})
	}
	err = r.jsonMembers(func(name []byte, place span) error {
		switch string(name) {
		case `"kind"`:
			return note(&o.kind, place, r.skipValue)
		case `"metadata"`:
			return note(&o.metadata, place, func() error { return r.jsonMembers(inMetadata) })
		case `"status"`:
			o.hasStatus = r.buffer[r.next] != 'n'
		}
		return r.skipValue()
	})
	o.size = r.offset() - origin
	return o, unexpected(err)
}

// anyApplied reads a list of managedFields, and reports whether any entry is an Apply.
func (r *reader) anyApplied() (applied bool, err error) {
	err = r.jsonSequence('[', ']', func() error {
		return r.jsonMembers(func(name []byte, place span) error {
			isOperation := string(name) == `"operation"`
			err := r.skipValue()
			applied = applied || isOperation && string(r.piece()[place.value:]) == `"Apply"`
			return err
		})
	})
	return applied, err
}

// jsonObject returns the next value, which is expected to be an object.
func (r *reader) jsonObject() (Raw, error) {
	if err := r.beginValue(); err != nil {
		return Raw{}, err
	}
	o, err := r.outline(0)
	return Raw{Data: r.piece(), outline: o}, err
}

// jsonEvent reads a metav1.WatchEvent.
func (r *reader) jsonEvent() (Event, error) {
	if err := r.beginValue(); err != nil {
		return Event{}, err
	}
	if r.buffer[r.next] != '{' {
		return Event{}, errMalformedJSON
	}
	var e Event
	var objectAt int
	err := r.jsonMembers(func(name []byte, place span) (err error) {
		switch string(name) {
		case `"object"`:
			objectAt = place.value
			e.Object.outline, err = r.outline(objectAt)
		case `"type"`:
			err = r.skipValue()
			e.Type = watch.EventType(bytes.Trim(r.piece()[place.value:], `"`))
		default:
			err = r.skipValue()
		}
		return err
	})
	if err != nil {
		return Event{}, unexpected(err)
	}
	e.Object.Data = r.piece()[objectAt:][:e.Object.outline.size]
	return e, nil
}

// cutJSONManagedFields returns a malformed object as it is.
func cutJSONManagedFields(r Raw) (stripped Raw, applied bool) {
	o := r.outlined()
	if o.managedFields.end == 0 {
		return r, false
	}
	// One of the commas beside the member goes with it.
	before := r.Data[:o.managedFields.start]
	after, hasNext := bytes.CutPrefix(bytes.TrimLeft(r.Data[o.managedFields.end:], jsonSpace), []byte(","))
	if !hasNext {
		before = bytes.TrimRight(before, jsonSpace+",")
	}
	stripped.Data = slices.Concat(before, after)
	stripped.outline = outline{size: len(stripped.Data), kind: o.kind, metadata: o.metadata, hasStatus: o.hasStatus}
	cut := len(r.Data) - len(stripped.Data)
	for _, s := range [...]*span{&stripped.outline.kind, &stripped.outline.metadata} {
		for _, offset := range [...]*int{&s.start, &s.value, &s.end} {
			if *offset >= o.managedFields.end {
				*offset -= cut
			}
		}
	}
	return stripped, o.applied
}
