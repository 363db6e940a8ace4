// Gatewaydeployer is an operator that runs a proxy for each Gateway, a small custom
// resource of its own. Apply crd.yaml first.
//
//	apiVersion: reconq.example.com/v1alpha1
//	kind: Gateway
//	metadata: {name: edge, namespace: shop}
//	spec: {image: example.com/proxy:1, replicas: 2, ports: [80, 443]}
//
// A Gateway gets a Deployment of its name, a ServiceAccount unless it names one, and
// a Service if it has ports. An edit to a field that the Gateway decides is undone,
// what others add is kept, and what is no longer wanted is deleted. An object of that
// name which is someone else's is left alone, and reported. The condition Applied says
// whether the objects match the spec, and Ready whether the Deployment has rolled out.
//
// When a Gateway is deleted, a finalizer keeps its Pods until its Service has gone,
// so that a load balancer stops sending traffic before they stop taking it.
//
// The annotation reconq.example.com/ignore-reconcile=true stops all writes
// for a Gateway, so that its objects can be edited by hand. It does not stop a deletion.
//
// Whoever may create a Gateway can run any image as any ServiceAccount of its
// namespace: grant that as you would the right to create Deployments.
//
// With -shard NAME it serves only the Gateways that have the label reconq.example.com/shard=NAME,
// under the Lease gatewaydeployer.NAME. See docs/sharding.md.
//
// The example shows Go types for a CRD, Children, SetReady, Waiting and Finalize. Try
// gatewaydeployer -demo.
package main

import (
	"errors"
	"flag"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/informer"
)

const name = "gatewaydeployer"

type options struct{ shard string }

func main() {
	var o options
	flag.Func("shard", "serve only the Gateways whose label "+shardLabel+" has this `name` (default: all)", o.setShard)
	demo.Main(name, o.setup, o.story, informer.WithScheme(newScheme()))
	reconq.Main(name, o.setup, informer.WithScheme(newScheme()))
}

// setShard refuses what cannot be both a label's value and a part of a Lease's name.
func (o *options) setShard(shard string) error {
	if problems := validation.IsDNS1123Label(shard); len(problems) > 0 {
		return errors.New(problems[0])
	}
	o.shard = shard
	return nil
}
