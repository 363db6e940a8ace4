package wire

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// keptBuffer is the most that a long watch keeps after one large object.
const keptBuffer = 256 << 10

// A reader reads a response one object at a time.
type reader struct {
	*bufio.Reader
	buffer []byte
	budget io.LimitedReader // what the JSON decoder may read for one value
	json   *json.Decoder
}

func newReader(r io.Reader) *reader {
	in := &reader{Reader: bufio.NewReader(r)}
	in.budget = io.LimitedReader{R: in.Reader, N: MaxObjectSize}
	in.json = json.NewDecoder(&in.budget)
	return in
}

// bytes returns the next size bytes, which are valid until the next call.
func (r *reader) bytes(size uint64) ([]byte, error) {
	if size > MaxObjectSize {
		return nil, errTooLarge
	}
	buffer := slices.Grow(r.buffer[:0], int(size))[:size]
	if size <= keptBuffer {
		r.buffer = buffer
	}
	_, err := io.ReadFull(r, buffer)
	return buffer, unexpected(err)
}

// value decodes the next JSON value.
func (r *reader) value(into any) error {
	r.budget.N = MaxObjectSize
	err := r.json.Decode(into)
	if err != nil && r.budget.N == 0 {
		return errTooLarge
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
