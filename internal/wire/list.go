package wire

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errNotList = errors.New("the server's response is not a list")

// ReadList calls each for the items of a list as they arrive. An item's data is
// valid only during the call. A list that is cut short is an error.
func ReadList(body io.Reader, each func(Object) error) (metav1.ListMeta, error) {
	var list metav1.ListMeta
	r := newReader(body)
	read := r.jsonList
	if start, _ := r.Peek(len(magic)); string(start) == magic {
		read = r.protoList
	}
	err := read(&list, each)
	return list, unexpected(err)
}

func (r *reader) jsonList(list *metav1.ListMeta, each func(Object) error) error {
	if err := r.expect('{'); err != nil {
		return err
	}
	sawItems := false
	for r.json.More() {
		name, err := r.json.Token()
		if err != nil {
			return err
		}
		switch name {
		case "metadata":
			err = r.value(list)
		case "items":
			sawItems, err = true, r.jsonItems(each)
		default:
			err = r.value(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	if err := r.expect('}'); err != nil || sawItems {
		return err
	}
	return errNotList // to take it for an empty one would empty the cache
}

func (r *reader) jsonItems(each func(Object) error) error {
	switch start, err := r.json.Token(); {
	case err != nil || start == nil:
		return err
	case start != json.Delim('['):
		return errNotList
	}
	var item json.RawMessage
	for r.json.More() {
		if err := r.value(&item); err != nil {
			return err
		}
		if err := each(Object{Data: item}); err != nil {
			return err
		}
	}
	return r.expect(']')
}

func (r *reader) expect(want json.Delim) error {
	got, err := r.json.Token()
	if err == nil && got != want {
		return errNotList
	}
	return err
}

// protoList steps into the envelope's second field. In every list type, field 1
// is the metadata and field 2 is an item.
func (r *reader) protoList(list *metav1.ListMeta, each func(Object) error) error {
	if _, err := r.Discard(len(magic)); err != nil {
		return err
	}
	number, left, err := r.header()
	for err == nil && number != 2 {
		if _, err = r.bytes(left); err == nil {
			number, left, err = r.header()
		}
	}
	for err == nil && left > 0 {
		var used uint64
		if used, err = r.protoListField(list, each); used > left {
			return errMalformed
		}
		left -= used
	}
	return err
}

func (r *reader) protoListField(list *metav1.ListMeta, each func(Object) error) (used uint64, err error) {
	number, size, err := r.header()
	if err != nil {
		return 0, err
	}
	data, err := r.bytes(size)
	switch {
	case err != nil:
		return 0, err
	case number == 1:
		err = list.Unmarshal(data)
	case number == 2:
		err = each(Object{Data: data, Proto: true})
	}
	return uint64(protowire.SizeTag(number) + protowire.SizeBytes(len(data))), err
}

// header reads the tag and length of a length-delimited field.
func (r *reader) header() (protowire.Number, uint64, error) {
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, err
	}
	number, typ := protowire.DecodeTag(tag)
	if typ != protowire.BytesType {
		return 0, 0, errMalformed
	}
	size, err := binary.ReadUvarint(r)
	return number, size, err
}
