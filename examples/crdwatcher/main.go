// Crdwatcher follows the CustomResourceDefinitions of one API group, and prints
// each change to their objects.
//
//	crdwatcher -group gateway.networking.k8s.io -min-version v1.2.0 \
//		-version-annotation gateway.networking.k8s.io/bundle-version
//	crdwatcher -await widgets.example.com
//	crdwatcher -demo
//
// A resource is known once its CRD is established, serves a version, and is
// annotated with at least -min-version, if that is set. With -await the program
// exits with 0 as soon as that resource is known, which suits an init container.
//
// It teaches informers that come and go: NewMetadata, since a CRD's schema can take
// a megabyte, and an informer that is made and closed while the client runs.
package main

import (
	"flag"
	"os"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	o := options{out: os.Stdout}
	flag.StringVar(&o.group, "group", "example.com", "follow the CRDs of this API `group`")
	flag.StringVar(&o.annotation, "version-annotation", "reconq.example.com/bundle-version", "`key` of the annotation that holds a CRD's version")
	flag.StringVar(&o.minVersion, "min-version", "", "ignore CRDs whose annotation is missing or below this `version`, such as v1.2.0")
	flag.StringVar(&o.await, "await", "", "exit once this `resource` is known, such as widgets.example.com")
	demo.Main("crdwatcher", o.setup, o.story)
	reconq.Main("crdwatcher", o.setup)
}
