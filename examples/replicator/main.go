// Replicator copies annotated ConfigMaps to every namespace that has a label.
//
//	replicator
//	kubectl annotate configmap settings reconq.example.com/replicate=true
//	kubectl label namespace shop reconq.example.com/replicate=true
//	replicator -demo
//
// A copy has its source's name, data and binaryData, and the annotation
// reconq.example.com/copy-of. It is repaired when edited or deleted, and removed
// once its source or its namespace drops out, even if that happened while the
// replicator was down. A ConfigMap without that annotation is never touched, so
// removing it hands a copy over. Of two sources with one name, the first to reach
// a namespace keeps it.
//
// Whoever may annotate one ConfigMap can publish to all the chosen namespaces.
// Every ConfigMap in the cluster is cached.
//
// It teaches Fetch: the reconciler subscribes to what it reads, so no handler has
// to work out which sources a namespace, or a ConfigMap in the way, concerns.
package main

import (
	"flag"

	"github.com/reconq/reconq/examples/internal/app"
)

func main() {
	var o options
	flag.StringVar(&o.namespaces, "namespace-selector", replicate+"=true", "label `selector` for the namespaces that get copies; empty for all")
	app.Main(app.Example{Name: "replicator", Setup: o.setup, Demo: o.demo})
}
