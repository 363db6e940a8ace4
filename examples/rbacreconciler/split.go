package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"
)

const (
	maxAliased = 4 << 20 // bytes that a file's aliases may add
	valueSize  = 32      // what an aliased value counts for, besides its text
)

// split returns a file's documents as JSON. With an error, it returns those before the mistake.
func split(text string) (documents []json.RawMessage, _ error) {
	// The reader can lose, with no error, what is not ended by a newline.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n"
	reader := kyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	var c converter
	for {
		part, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, syntaxError(err)
		}
		if values, ok := jsonValues(part); ok {
			documents = append(documents, values...)
			continue
		}
		document, err := c.toJSON(part)
		if err != nil {
			return documents, err
		}
		documents = append(documents, document)
	}
}

// jsonValues splits a stream of JSON, which needs no --- between its objects.
func jsonValues(part []byte) (values []json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(bytes.NewReader(part)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		values = append(values, value)
	}
}

// A converter turns one file's YAML into JSON as kubectl does, but refuses what kubectl would
// read only in part, or expand without bound. The parser's strict mode does not serve: it
// bounds no aliased text, and refuses a key that overrides one merged with <<.
type converter struct{ aliased int }

func (c *converter) toJSON(part []byte) ([]byte, error) {
	var root yaml.Node // Its aliases are not expanded.
	decoder := yaml.NewDecoder(bytes.NewReader(part))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(err)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows its object; is a --- missing?")
	}
	if err := c.check(&root, false); err != nil {
		return nil, err
	}
	document, err := sigsyaml.YAMLToJSON(part)
	if err != nil {
		return nil, syntaxError(err)
	}
	return document, nil
}

func (c *converter) check(n *yaml.Node, isAliased bool) error {
	if isAliased {
		c.aliased += valueSize + len(n.Value)
	}
	switch {
	case c.aliased > maxAliased:
		return fmt.Errorf("the file's aliases add over %d MiB", maxAliased>>20)
	case n.Alias != nil:
		return c.check(n.Alias, true)
	}
	keys := map[string]bool{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if keys[child.Value] {
				return fmt.Errorf("its line %d repeats a key; is a --- missing between two objects?", child.Line)
			}
			keys[child.Value] = true
		}
		if err := c.check(child, isAliased); err != nil {
			return err
		}
	}
	return nil
}

// syntaxProblem matches the parser's errors that quote nothing.
var syntaxProblem = regexp.MustCompile(`^yaml: line \d+: .*`)

func syntaxError(err error) error {
	return errors.New(cmp.Or(syntaxProblem.FindString(err.Error()), "it is not valid YAML or JSON"))
}
