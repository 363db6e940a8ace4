// Endpointmirror mirrors hand-written Endpoints to EndpointSlices, as Kubernetes'
// endpointslice-mirroring controller does.
//
//	endpointmirror
//	endpointmirror -demo
//
// Endpoints are mirrored if a Service of their name exists and has no selector, unless they
// have the label endpointslice.kubernetes.io/skip-mirror=true or the annotation
// control-plane.alpha.kubernetes.io/leader. There is one slice for each set of ports and IP
// family, with the Endpoints as its owner, and their labels and annotations. An address that is
// no IP is skipped, as are those past the first 1,000 of a set of ports, ready ones first.
// Either gives a Warning Event. A failure is retried 15 times, after 1 to 100 seconds.
//
// Its slices have the label endpointslice.kubernetes.io/managed-by=endpointmirror.reconq.example.com,
// and it touches no others. Beside Kubernetes' own controller, each address is mirrored twice.
//
// It teaches reading your own writes. The slices have generated names, so a run that did not
// see the last run's slice would make another. Kubernetes tracks its slices' generations to
// prevent that. Here the cache shows a slice as soon as Create returns, so there is no such code.
// Only a create whose reply is lost can leave a duplicate, which is deleted once the watch shows it.
package main

import (
	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
)

func main() {
	demo.Main("endpointmirror", setup, story)
	reconq.Main("endpointmirror", setup)
}
