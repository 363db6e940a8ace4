// Replicator copies annotated ConfigMaps to every namespace that has a label.
//
//	replicator
//	kubectl annotate configmap settings reconq.example.com/replicate=true
//	kubectl label namespace shop reconq.example.com/replicate=true
//	replicator -demo
//
// A copy has its source's name, data and binaryData. It is repaired when edited or
// deleted, and removed once its source or its namespace drops out, even if that
// happened while the replicator was down. Of two sources with one name, the first
// to reach a namespace keeps it. A copy has two annotations:
//
//	reconq.example.com/copy-of:  the source's NAMESPACE/NAME
//	reconq.example.com/copy-uid: the copy's own UID, or "pending" just after its creation
//
// A ConfigMap without the first is never touched, so removing it hands a copy over.
// If the second is missing or is another object's, as when a user has saved a copy
// elsewhere or restored a backup, the ConfigMap is taken over where a copy is wanted.
// Anywhere else it is left alone, and logged.
//
// Whoever may annotate one ConfigMap can publish to all the chosen namespaces.
// Every ConfigMap in the cluster is cached.
//
// It teaches Fetch: the reconciler subscribes to what it reads, so no handler has
// to work out which sources a namespace, or a ConfigMap in the way, concerns.
package main

import (
	"errors"
	"flag"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	var o options
	flag.StringVar(&o.namespaces, "namespace-selector", replicate+"=true", "label `selector` for the namespaces that get copies; empty for all")
	flag.Func("namespaces", "refused: use -namespace-selector", func(string) error {
		return errors.New("a source that was not watched would lose its copies; use -namespace-selector")
	})
	demo.Main("replicator", o.setup, o.story)
	reconq.Main("replicator", o.setup)
}
