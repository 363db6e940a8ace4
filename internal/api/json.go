package api

import (
	"bytes"
	"errors"
	"slices"
)

// This file finds where JSON values end, and checks nothing else. encoding/json
// cannot serve: it refuses a whole response for one object that is nested too deeply,
// and its Decoder never lets go of the largest buffer that it has needed.

var errMalformedJSON = errors.New("the server sent malformed JSON")

const jsonSpace = " \t\r\n"

// A scanner follows one JSON value, from its first byte, through any number of chunks.
type scanner struct {
	depth             int
	inString, escaped bool
}

// scan returns how many bytes of chunk belong to the value, and whether it ends there.
func (s *scanner) scan(chunk []byte) (size int, ended bool) {
	for i, c := range chunk {
		switch {
		case s.escaped:
			s.escaped = false
		case s.inString && c == '\\':
			s.escaped = true
		case c == '"':
			s.inString = !s.inString
			if !s.inString && s.depth == 0 {
				return i + 1, true
			}
		case s.inString:
		case c == '{' || c == '[':
			s.depth++
		case s.depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return i, true // A number or a word ends where something else begins.
		case c == '}' || c == ']':
			s.depth--
			if s.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(chunk), false
}

// findMember returns a member of a JSON object, or an empty span if it has none of
// that name.
func findMember(object []byte, name string) (span, error) {
	rest, ok := cutToken(object, '{')
	if _, empty := cutToken(rest, '}'); ok && empty {
		return span{}, nil
	}
	for ok {
		var key []byte
		m := span{start: len(object) - len(rest)}
		key, rest = cutValue(rest)
		rest, ok = cutToken(rest, ':')
		m.value = len(object) - len(rest)
		_, rest = cutValue(rest)
		m.end = len(object) - len(rest)
		if !ok || len(key) < 2 || m.end == m.value {
			break
		}
		if string(key[1:len(key)-1]) == name {
			return m, nil
		}
		if _, last := cutToken(rest, '}'); last {
			return span{}, nil
		}
		rest, ok = cutToken(rest, ',')
	}
	return span{}, errMalformedJSON
}

// cutToken skips one byte of punctuation, and the space around it.
func cutToken(data []byte, token byte) (rest []byte, found bool) {
	rest, found = bytes.CutPrefix(bytes.TrimLeft(data, jsonSpace), []byte{token})
	return bytes.TrimLeft(rest, jsonSpace), found
}

// cutValue returns an empty value if data does not start with a whole one.
func cutValue(data []byte) (value, rest []byte) {
	size, ended := new(scanner).scan(data)
	if !ended {
		return nil, data
	}
	return data[:size], data[size:]
}

// cutJSONManagedFields returns a malformed object as it is.
func cutJSONManagedFields(object []byte) (stripped []byte, applied bool) {
	place, err := findMember(object, "metadata")
	if err != nil {
		return object, false
	}
	metadata := object[place.value:place.end]
	m, err := findMember(metadata, "managedFields")
	if err != nil || m.end == 0 {
		return object, false
	}
	for entries, more := cutToken(metadata[m.value:m.end], '['); more; entries, more = cutToken(entries, ',') {
		var entry []byte
		entry, entries = cutValue(entries)
		operation, _ := findMember(entry, "operation")
		applied = applied || string(entry[operation.value:operation.end]) == `"Apply"`
	}

	// One of the commas beside the member goes with it.
	before := object[:place.value+m.start]
	after, hasNext := cutToken(object[place.value+m.end:], ',')
	if !hasNext {
		before = bytes.TrimRight(before, jsonSpace+",")
	}
	return slices.Concat(before, after), applied
}
