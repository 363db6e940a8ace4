package api

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// keptBuffer is the most that a long watch keeps after one large object.
const keptBuffer = 64 << 10

// A reader reads a response one piece at a time. Each piece is valid only until the
// next is read.
type reader struct {
	in     *bufio.Reader
	buffer []byte
}

func newReader(r io.Reader) *reader { return &reader{in: bufio.NewReader(r)} }

// bytes returns the next size bytes.
func (r *reader) bytes(size uint64) ([]byte, error) {
	if size > maxObjectSize {
		return nil, errTooLarge
	}
	piece := slices.Grow(r.buffer[:0], int(size))[:size]
	r.keep(piece)
	_, err := io.ReadFull(r.in, piece)
	return piece, unexpected(err)
}

func (r *reader) keep(piece []byte) {
	if cap(piece) <= keptBuffer {
		r.buffer = piece
	}
}

// fieldHeader reads the tag and the length of a length-delimited protobuf field.
func (r *reader) fieldHeader() (protowire.Number, uint64, error) {
	tag, err := binary.ReadUvarint(r.in)
	if err != nil {
		return 0, 0, err
	}
	number, typ := protowire.DecodeTag(tag)
	if typ != protowire.BytesType {
		return 0, 0, errMalformedProto
	}
	size, err := binary.ReadUvarint(r.in)
	return number, size, err
}

// peekToken skips JSON's space, and returns the byte after it without taking it.
func (r *reader) peekToken() (byte, error) {
	for {
		c, err := r.in.ReadByte()
		if err != nil {
			return 0, err
		}
		if !bytes.ContainsRune([]byte(jsonSpace), rune(c)) {
			return c, r.in.UnreadByte()
		}
	}
}

// token takes the next byte of JSON that is not space.
func (r *reader) token() (byte, error) {
	if _, err := r.peekToken(); err != nil {
		return 0, err
	}
	return r.in.ReadByte()
}

// jsonValue returns the next JSON value.
func (r *reader) jsonValue() ([]byte, error) {
	if _, err := r.peekToken(); err != nil {
		return nil, err
	}
	var s scanner
	for piece := r.buffer[:0]; len(piece) <= maxObjectSize; {
		if _, err := r.in.Peek(1); err != nil {
			return nil, unexpected(err)
		}
		// Neither Peek nor Discard can fail on what is buffered.
		chunk, _ := r.in.Peek(r.in.Buffered())
		size, ended := s.scan(chunk)
		piece = append(piece, chunk[:size]...)
		_, _ = r.in.Discard(size)
		if ended && len(piece) == 0 {
			return nil, errMalformedJSON
		}
		if ended {
			r.keep(piece)
			return piece, nil
		}
	}
	return nil, errTooLarge
}

// jsonSequence reads an object or an array, and calls element for each member or item.
func (r *reader) jsonSequence(opening, closing byte, element func() error) error {
	if err := r.expect(opening); err != nil {
		return err
	}
	for first := true; ; first = false {
		next, err := r.peekToken()
		switch {
		case err != nil:
			return err
		case next == closing:
			return r.expect(closing)
		case !first:
			err = r.expect(',')
		}
		if err == nil {
			err = element()
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) expect(want byte) error {
	got, err := r.token()
	if err == nil && got != want {
		return errMalformedJSON
	}
	return err
}

// unexpected is for places where the response must not end.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
