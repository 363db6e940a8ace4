package api

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// A client may have thousands of quiet watches, so a reader asks for little at a time until
	// its response has proved to be long.
	smallRead, largeRead, longResponse = 4 << 10, 32 << 10, 512 << 10
	// keptBuffer is the most that a waiting watch keeps after a large object.
	keptBuffer = 64 << 10
)

// A reader reads a response one piece at a time. A piece, such as one item of a list, is a slice of the
// reader's buffer, and so is valid only until the next piece is read.
type reader struct {
	in       io.Reader
	err      error // is returned instead of reading from in
	received int

	buffer      []byte
	start, next int // the places in buffer of the current piece, and of the first unread byte
}

// readerOf returns a reader whose one piece is data.
func readerOf(data []byte) *reader { return &reader{buffer: data, err: io.EOF} }

// begin starts a new piece.
func (r *reader) begin() { r.start = r.next }

// piece returns what has been read of the current piece.
func (r *reader) piece() []byte { return r.buffer[r.start:r.next:r.next] }

// offset is the place of the next byte in the current piece.
func (r *reader) offset() int { return r.next - r.start }

// fill adds at least one byte to the buffer, and makes room for more. It may move the piece.
func (r *reader) fill(more int) error {
	held := r.buffer[r.start:]
	switch {
	case r.err != nil:
		return r.err
	case len(held) > maxObjectSize:
		return errTooLarge
	case r.received < longResponse:
		more = max(more, smallRead)
	default:
		more = max(more, largeRead)
	}
	switch waiting := len(held) <= len("\r\n"); {
	case cap(r.buffer) < len(held)+more || waiting && cap(r.buffer) > keptBuffer:
		r.buffer = append(slices.Grow([]byte(nil), len(held)+max(more, len(held))), held...)
	case r.start > 0:
		r.buffer = append(r.buffer[:0], held...)
	}
	r.start, r.next = 0, r.offset()

	var n int
	for n == 0 && r.err == nil {
		n, r.err = r.in.Read(r.buffer[len(held):cap(r.buffer)])
	}
	if n == 0 {
		return r.err
	}
	r.buffer, r.received = r.buffer[:len(held)+n], r.received+n
	return nil
}

// ReadByte implements io.ByteReader.
func (r *reader) ReadByte() (byte, error) {
	if r.next == len(r.buffer) {
		if err := r.fill(1); err != nil {
			return 0, err
		}
	}
	r.next++
	return r.buffer[r.next-1], nil
}

// bytes returns the next size bytes.
func (r *reader) bytes(size uint64) ([]byte, error) {
	if size > maxObjectSize {
		return nil, errTooLarge
	}
	r.begin()
	for len(r.buffer)-r.start < int(size) {
		if err := r.fill(int(size) - (len(r.buffer) - r.start)); err != nil {
			return nil, unexpected(err)
		}
	}
	r.next += int(size)
	return r.piece(), nil
}

// fieldHeader reads the tag and the length of a length-delimited protobuf field.
func (r *reader) fieldHeader() (protowire.Number, uint64, error) {
	r.begin()
	tag, err := binary.ReadUvarint(r)
	if err != nil {
		return 0, 0, err
	}
	number, typ := protowire.DecodeTag(tag)
	if typ != protowire.BytesType {
		return 0, 0, errMalformedProto
	}
	size, err := binary.ReadUvarint(r)
	return number, size, err
}

// unexpected is for places where the response must not end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
