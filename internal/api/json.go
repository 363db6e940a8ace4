package api

import (
	"bytes"
	"errors"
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
	first := r.offset()
	for depth := 0; ; {
		c, err := r.ReadByte()
		switch {
		case c == '"':
			err = r.skipString()
		case err != nil:
		case c == '{' || c == '[':
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
		case depth > 0 || c != ',' && c != '}' && c != ']' && c > ' ':
			continue
		case r.offset() == first+1:
			return errMalformedJSON
		default: // A number or a word ends where something else begins.
			r.next--
		}
		if err != nil || depth == 0 {
			return unexpected(err)
		}
	}
}

// skipString reads past the quote that closes the string which has just been opened.
func (r *reader) skipString() error {
	for {
		i := bytes.IndexByte(r.buffer[r.next:], '"')
		if i < 0 {
			r.next = len(r.buffer)
			if err := r.fill(1); err != nil {
				return err
			}
			continue
		}
		r.next += i + 1
		backslashes := 0
		for r.buffer[r.next-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return nil
		}
	}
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

// jsonMembers reads an object within the current piece. It calls member at the first byte of
// each value, with the member's name in its quotes, and a span that lacks only its end. The
// name is valid until member reads on. A value that is no object is skipped.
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
