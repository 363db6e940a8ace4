package main

import (
	"bufio"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// The decoder has no bound of its own on memory. These keep one file within the
// limit in deploy.yaml.
const (
	maxFileSize = 16 << 20

	// Every value but a document's first needs one of the separators, so counting them
	// bounds the values before any is parsed. Each costs the decoder hundreds of bytes.
	separators    = ",:-?[{"
	maxSeparators = 500_000

	maxAliased = 8 << 20 // bytes that aliases may add
	valueSize  = 64      // what an aliased value counts for, besides its text
)

func checkLimits(text string) error {
	count := 0
	for _, separator := range separators {
		count += strings.Count(text, string(separator))
	}
	if count > maxSeparators {
		return fmt.Errorf("too many values: the file has over %d of the characters %s so split it", maxSeparators, separators)
	}
	if !strings.Contains(text, "&") { // with no anchor, there is no alias
		return nil
	}
	reader := kyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for room := maxAliased; room >= 0; {
		document, err := reader.Read()
		if err != nil {
			return nil // the end, or a mistake that the decoder will report
		}
		var root yaml.Node
		_ = yaml.Unmarshal(document, &root) // likewise; a Node leaves aliases unexpanded
		room = spendOnAliases(&root, false, room)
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
		room = spendOnAliases(child, isAliased, room)
	}
	return room
}
