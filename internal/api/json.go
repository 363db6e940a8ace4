package api

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// This file finds where JSON values end, and checks little else. A JSON package cannot serve:
// it refuses a whole response for one object that is nested too deeply, and its Decoder never
// lets go of the largest buffer that it has needed.

var errMalformedJSON = errors.New("the server sent malformed JSON")

const jsonSpace = " \t\r\n"

// peekToken skips JSON's space, and returns the byte after it without taking it.
func (r *reader) peekToken() (byte, error) {
	for {
		c, err := r.ReadByte()
		if err != nil {
			return 0, err
		}
		if c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			r.next--
			return c, nil
		}
	}
}

// expect takes one byte of punctuation.
func (r *reader) expect(want byte) error {
	switch got, err := r.peekToken(); {
	case err != nil:
		return err
	case got != want:
		return errMalformedJSON
	}
	r.next++
	return nil
}

// beginValue starts a piece at the next value.
func (r *reader) beginValue() error {
	r.begin() // The last piece is not kept during the wait.
	_, err := r.peekToken()
	r.begin()
	return err
}

// jsonValue returns the next value, as a piece of its own.
func (r *reader) jsonValue() ([]byte, error) {
	if err := r.beginValue(); err != nil {
		return nil, err
	}
	err := r.skipValue()
	return r.piece(), err
}

// skipValue reads to the end of the value that starts at the next byte.
func (r *reader) skipValue() error {
	var s scanner
	for first := r.offset(); ; {
		size, ended := s.scan(r.buffer[r.next:])
		r.next += size
		switch {
		case ended && r.offset() == first:
			return errMalformedJSON
		case ended:
			return nil
		}
		if err := r.fill(1); err != nil {
			return unexpected(err)
		}
	}
}

// A scanner follows one JSON value, from its first byte, through any number of chunks.
type scanner struct {
	depth    int
	inString bool
}

// scan returns how many bytes of chunk belong to the value, and whether the value ends there. It
// leaves a backslash at the end of chunk for the next call.
func (s *scanner) scan(chunk []byte) (size int, ended bool) {
	depth, inString := s.depth, s.inString // Registers are faster than fields.
	for size < len(chunk) {
		if inString {
			size += plainPrefix(chunk[size:])
			if size < len(chunk)-1 && chunk[size] == '\\' {
				size += 2
				continue
			}
			if size == len(chunk) || chunk[size] != '"' {
				break
			}
		}
		switch c := chunk[size]; {
		case c == '"':
			inString = !inString
		case c == '{' || c == '[':
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return size, true // A number or a word ends where something else begins.
		default:
			size++
			continue
		}
		size++
		if depth == 0 && !inString {
			return size, true
		}
	}
	s.depth, s.inString = depth, inString
	return size, false
}

// plainPrefix returns how many bytes come before the first quote or backslash. Most strings are
// too short for bytes.IndexByte to pay, so it tests eight bytes at a time itself.
func plainPrefix(text []byte) (n int) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; n+8 <= len(text); n += 8 {
		word := binary.LittleEndian.Uint64(text[n:])
		quotes, backslashes := word^(ones*'"'), word^(ones*'\\') // Each match is now a zero byte.
		if zeros := ((quotes-ones)&^quotes | (backslashes-ones)&^backslashes) & highs; zeros != 0 {
			return n + bits.TrailingZeros64(zeros)/8
		}
	}
	for n < len(text) && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// jsonSequence reads an object or an array, and calls element at the first byte of each
// member or item.
func (r *reader) jsonSequence(opening, closing byte, element func() error) error {
	err := r.expect(opening)
	for first := true; err == nil; first = false {
		var next byte
		if next, err = r.peekToken(); next == closing {
			return r.expect(closing)
		}
		if err == nil && !first {
			err = r.expect(',')
		}
		if err == nil {
			_, err = r.peekToken()
		}
		if err == nil {
			err = element()
		}
	}
	return err
}

// jsonMembers reads an object within the current piece. It calls member when the reader is at the first byte
// of each value. member is given the name, still in its quotes, and a span whose end is not yet set. The
// name is valid only until member reads from r. If the next value is not an object, jsonMembers skips it.
func (r *reader) jsonMembers(member func(name []byte, place span) error) error {
	if r.buffer[r.next] != '{' {
		return r.skipValue()
	}
	return r.jsonSequence('{', '}', func() error {
		start := r.offset()
		if err := r.skipValue(); err != nil {
			return err
		}
		end := r.offset()
		if err := r.expect(':'); err != nil {
			return err
		}
		if _, err := r.peekToken(); err != nil {
			return err
		}
		return member(r.piece()[start:end], span{start: start, value: r.offset()})
	})
}
