package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxDepth = 200

// decodeYAML works on nodes, because the converter that kubectl uses knows no
// document's line, quotes values in its errors, and expands aliases without limit.
func decodeYAML(text string) (documents []document, _ error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	c := converter{room: 2 * maxFileSize}
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(text, err)
		}
		value := c.value(root.Content[0], 0)
		if c.err != nil {
			return nil, c.err
		}
		documents = append(documents, document{root.Content[0].Line, value})
	}
}

var (
	parserMessage = regexp.MustCompile(`^(?s)(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)'`) // the one that quotes the file
)

func syntaxError(text string, err error) error {
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil {
		before, _, _ := strings.Cut(text, "*"+match[1])
		return fmt.Errorf("%d: an alias has no anchor: put text that begins with * in quotes", 1+strings.Count(before, "\n"))
	}
	match := parserMessage.FindStringSubmatch(err.Error())
	return fmt.Errorf("%s: invalid YAML here or below: %s", cmp.Or(match[1], "1"), match[2])
}

// A converter turns nodes into values, until its first error.
type converter struct {
	room int // bytes that the file may still expand to
	err  error
}

func (c *converter) fail(n *yaml.Node, message string) {
	c.err = cmp.Or(c.err, fmt.Errorf("%d: %s", n.Line, message))
}

func (c *converter) value(n *yaml.Node, depth int) any {
	if c.room -= 8 + len(n.Value); c.room < 0 || depth > maxDepth {
		c.fail(n, "the file expands too far, or is nested too deeply")
	}
	switch {
	case c.err != nil:
		return nil
	case n.Kind == yaml.AliasNode:
		return c.value(n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		return c.mapping(n, depth+1)
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = c.value(item, depth+1)
		}
		return items
	}
	return c.scalar(n)
}

func (c *converter) mapping(n *yaml.Node, depth int) map[string]any {
	fields := map[string]any{}
	var merged []any
	for i := 0; i < len(n.Content) && c.err == nil; i += 2 {
		name, value := n.Content[i], c.value(n.Content[i+1], depth)
		c.room -= len(name.Value)
		_, repeated := fields[name.Value]
		switch several, isList := value.([]any); {
		case name.Kind != yaml.ScalarNode:
			c.fail(name, "a key must be text")
		case repeated:
			c.fail(name, "a key is repeated; is a --- missing between two objects?")
		case name.Tag != "!!merge":
			fields[name.Value] = value
		case isList:
			merged = append(merged, several...)
		default:
			merged = append(merged, value)
		}
	}
	for _, defaults := range merged {
		defaults, ok := defaults.(map[string]any)
		if !ok {
			c.fail(n, "<< takes only mappings")
		}
		for name, value := range defaults {
			if _, set := fields[name]; !set {
				fields[name] = value
			}
		}
	}
	return fields
}

// scalar agrees with kubectl, for which yes is true, 0644 is octal and a date is text.
func (c *converter) scalar(n *yaml.Node) any {
	var (
		truth   bool
		integer int64
		number  float64
	)
	switch tag := n.ShortTag(); {
	case tag == "!!null":
		return nil
	case (tag == "!!bool" || tag == "!!str" && n.Style == 0) && n.Decode(&truth) == nil:
		return truth
	case tag == "!!str" || tag == "!!timestamp" || tag == "!!merge":
		return n.Value
	case tag == "!!int" && n.Decode(&integer) == nil:
		return integer
	case tag == "!!float" && n.Decode(&number) == nil && !math.IsNaN(number) && !math.IsInf(number, 0):
		return number
	}
	c.fail(n, "a value has an unknown tag, or is a number out of range: if it is text, put it in quotes")
	return nil
}
