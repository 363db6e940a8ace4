package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// errBlank is no mistake, but is also what a writer leaves that fails at once.
var errBlank = errors.New("the file is blank; remove it, or write a comment in it")

// A document is a value in a file, with the types that Unstructured allows.
type document struct {
	line  int
	value any
}

// decode returns a file's documents. Its errors begin with a line number.
func decode(f file) ([]document, error) {
	text, _, err := transform.String(encoding.BOMOverride(transform.Nop), f.content)
	if err != nil {
		return nil, fmt.Errorf("1: %w", err)
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.ContainsFunc(line, isBinary) {
			return nil, fmt.Errorf("%d: a control character, or text that is neither UTF-8 nor UTF-16 with a byte-order mark", number)
		}
	}
	switch {
	case strings.TrimSpace(text) == "":
		return nil, fmt.Errorf("1: %w", errBlank)
	case extension(f.path) == ".json":
		return decodeJSON(text)
	}
	return decodeYAML(text)
}

func isBinary(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\r' && r != '\n' }

// decodeJSON reads any number of values, one after the other.
func decodeJSON(text string) (documents []document, _ error) {
	for line := 1; ; {
		rest := strings.TrimLeft(text, " \t\r\n")
		if rest == "" {
			return documents, nil
		}
		d := document{line: line + strings.Count(text[:len(text)-len(rest)], "\n")}
		var raw json.RawMessage
		if err := json.NewDecoder(strings.NewReader(rest)).Decode(&raw); err != nil {
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				rest = rest[:max(syntax.Offset-1, 0)]
			}
			return nil, fmt.Errorf("%d: the JSON is invalid here, or cut short", d.line+strings.Count(rest, "\n"))
		}
		if kjson.Unmarshal(raw, &d.value) != nil {
			return nil, fmt.Errorf("%d: a number is too large, or values are nested too deeply", d.line)
		}
		documents = append(documents, d)
		text, line = rest[len(raw):], d.line+strings.Count(rest[:len(raw)], "\n")
	}
}
