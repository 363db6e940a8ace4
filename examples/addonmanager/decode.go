package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kjson "k8s.io/apimachinery/pkg/util/json"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// errBlank is for an empty file. An empty file is valid YAML, but it is also what a failed writer or a lost
// mount leaves.
var errBlank = errors.New("it is empty; remove it, or give it a manifest or a comment")

// decode reads a file as kubectl does, and leaves out its empty documents.
func decode(content string) (documents []any, _ error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)
	switch {
	case err != nil || !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return nil, errors.New("the file is neither UTF-8, nor UTF-16 with a byte-order mark")
	case strings.TrimSpace(text) == "":
		return nil, errBlank
	}
	// The decoder drops the documents after the first if lines end in CR alone, and a last
	// line that has no newline and just fills its buffer.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	text = strings.TrimSuffix(text, "\n") + "\n"
	if err := screen(text); err != nil {
		return nil, err
	}

	decoder := kyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for {
		var raw json.RawMessage
		var document any
		err := decoder.Decode(&raw)
		if err == nil && len(raw) > 0 {
			err = kjson.Unmarshal(raw, &document) // Unlike encoding/json, kjson keeps integers exact.
		}
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, fmt.Errorf("document %d: %s", len(documents)+1, explain(err))
		case document != nil:
			documents = append(documents, document)
		}
	}
}

// syntaxMessage matches the decoder's messages that are made of fixed words. Most
// of the others quote the file.
var syntaxMessage = regexp.MustCompile(`^error converting YAML to JSON: yaml: (line \d+: .*)`)

func explain(err error) string {
	if match := syntaxMessage.FindStringSubmatch(err.Error()); match != nil {
		return "invalid YAML near the document's " + match[1]
	}
	if syntax, ok := errors.AsType[kyaml.JSONSyntaxError](err); ok {
		return fmt.Sprintf("invalid JSON at byte %d", syntax.Offset)
	}
	return "invalid YAML or JSON: it may be cut short, have text after ---, or lack quotes around text that begins with *, ! or {"
}
