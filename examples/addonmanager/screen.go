package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// The decoder has no bound of its own on memory. These keep one file within the
// limit in deploy.yaml.
const (
	maxFileSize = 16 << 20

	// Every value but a document's first needs one of the first six costly characters,
	// so counting them bounds the values before any is parsed. JSON spells out the
	// other three in six bytes each.
	costly    = ",:-?[{<>&"
	maxCostly = 500_000

	maxAliased = 4 << 20 // bytes that aliases may add
	valueSize  = 32      // what an aliased value counts for, besides its text
)

// kindLine starts an object. Where a document has two, the decoder drops one of the
// objects in silence, and it would be pruned.
var kindLine = regexp.MustCompile(`(?m)^kind:`)

// screen refuses what the decoder would take too much memory for, or read only in part.
func screen(text string) error {
	count := 0
	for _, c := range costly {
		count += strings.Count(text, string(c))
	}
	if count > maxCostly {
		return fmt.Errorf("too many values; split the file, which has over %d of the characters %s", maxCostly, costly)
	}
	reader := kyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for room := maxAliased; room >= 0; {
		document, err := reader.Read()
		switch {
		case err != nil:
			return nil //nolint:nilerr // It is the end, or a mistake that the decoder will report.
		case len(kindLine.FindAllIndex(document, 2)) > 1:
			return errors.New("a document has kind twice; is a --- missing between two objects?")
		case bytes.ContainsRune(document, '&'): // A document with no anchor has no alias.
			var root yaml.Node
			_ = yaml.Unmarshal(document, &root) // This expands no alias. The decoder will report a mistake.
			room = spendOnAliases(&root, false, room)
		}
	}
	return fmt.Errorf("the file's aliases expand to over %d MiB", maxAliased>>20)
}

// spendOnAliases returns room, less what the aliases under n add. It stops once that is negative.
func spendOnAliases(n *yaml.Node, isAliased bool, room int) int {
	if isAliased {
		room -= valueSize + len(n.Value)
	}
	switch {
	case room < 0:
		return room
	case n.Alias != nil:
		return spendOnAliases(n.Alias, true, room)
	}
	for _, child := range n.Content {
		if room = spendOnAliases(child, isAliased, room); room < 0 {
			break // A list that holds an alias of itself is on the stack many thousands of times.
		}
	}
	return room
}
