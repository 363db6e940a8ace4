// Nodelabels keeps Node labels that mean the same thing equal, such as a label and
// its deprecated name.
//
//	nodelabels
//	nodelabels -rule topology.kubernetes.io/zone=example.com/zone,create -rule example.com/pool=pool
//	nodelabels -demo
//
// A rule has a primary key, a secondary key, and whether to create the secondary
// label if it is missing. Where a Node has the primary label, the secondary takes
// its value. No label is ever removed. With no -rule, kubernetes.io/os and
// kubernetes.io/arch are copied to their beta.kubernetes.io names.
//
// It teaches Transform: the cache holds only each Node's labels, and Modify still
// writes safely, because it starts from the live object.
package main

import (
	"flag"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	var o options
	flag.Func("rule", "`primary=secondary[,create]` label keys; may be repeated (default: the OS and architecture labels)", o.rules.add)
	demo.Main("nodelabels", o.setup, o.story)
	reconq.Main("nodelabels", o.setup)
}
