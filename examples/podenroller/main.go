// Podenroller is a node agent that enrols Pods in a data plane, as a service mesh's
// or a firewall's does.
//
//	podenroller -node worker-1 -state-file /var/lib/podenroller/state.json
//	podenroller -demo
//
// A Pod is enrolled if it has the label reconq.example.com/enrol=true, or if its
// namespace has and the Pod does not set that label to false. A Pod on the host's network
// never is. Once it is in the data plane it gets the annotation
// reconq.example.com/enrolled=true. It is taken out when the labels no longer call for
// it, when it completes, and when it is gone, even if that happened while the agent was
// down. A terminating Pod stays in, so that it can drain. The metric
// podenroller_pod_events_total counts Pod events by type.
//
// Run it in a DaemonSet, as deploy.yaml does. If two agents can overlap on a node, pass
// -leader-elect. It changes nothing unless -node names a Node, and the one that the
// enrolled Pods are on. Under -shadow it leaves the data plane alone, and reports only
// the annotations that it would change.
//
// The example shows how to manage state outside the cluster with no finalizer: compare
// it with the cache in each run, and queue all that it holds at the start.
//
// # The state file
//
// The data plane here is a file, which other programs on the node may read:
//
//	{
//	  "version": 1,
//	  "pods": [
//	    {"namespace": "shop", "name": "web", "uid": "5f1c…", "ips": ["10.0.0.7"]}
//	  ]
//	}
//
// It is JSON of up to 16 MiB. Each namespace and name appears once, in that order.
// Only "ips" may be left out, and is until the Pod has an address. Any change to the
// format comes with a new version.
//
// The file is replaced by a rename, so a reader or a crash finds the old content or
// the new, whole. A crash may leave a FILE.tmp-* beside it, which can be deleted.
// A missing file means that nothing is enrolled. One that is damaged, or of another
// version, is an error and is never overwritten: to start afresh, stop the agent and
// remove it.
package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type options struct {
	node, stateFile string
}

func main() {
	var o options
	flag.StringVar(&o.node, "node", os.Getenv("NODE_NAME"), "`name` of the node to work on (default: $NODE_NAME)")
	flag.StringVar(&o.stateFile, "state-file", "", "keep the enrolled Pods in this `file`, whose folder must exist")
	flag.Func("namespaces", "refused: label the namespaces instead", func(string) error {
		return errors.New("a Pod that was not watched would be taken out of the data plane")
	})
	demo.Main("podenroller", o.setup, o.story)
	reconq.Main("podenroller", o.setup)
}

func (o *options) setup(app *reconq.App) error {
	if o.node == "" {
		return reconq.FlagErrorf("-node or $NODE_NAME is required")
	}
	if o.stateFile == "" {
		return reconq.FlagErrorf("-state-file is required")
	}
	plane, err := openStateFile(o.stateFile)
	if err != nil {
		return err
	}
	return wire(app, o.node, plane)
}

func wire(app *reconq.App, node string, plane dataPlane) error {
	if err := checkNode(context.Background(), app.Client, node, plane); err != nil {
		return err
	}
	if app.Client.IsShadow() {
		plane = shadowPlane{plane}
	}
	app.Lease.Name += "." + node // Each node has its own leader.

	e := &enroller{
		plane:      plane,
		namespaces: informer.NewFiltered(app.Client, informer.Filter[*corev1.Namespace]{LabelSelector: enrolLabel + "=true"}),
		pods: informer.NewFiltered(app.Client, informer.Filter[*corev1.Pod]{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(),
		}),
	}
	q := queue.New("pods", queue.WithReconciler(e.reconcile))
	e.pods.AddEventHandler(handler.ObjectHandler(q.AddObject))

	// A reconciler could not count events: the queue merges them, and gives it only a key.
	events := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "podenroller_pod_events_total", Help: "Events of the node's Pods."}, []string{"type"})
	e.pods.AddEventHandler(handler.Events(func(event handler.Event[*corev1.Pod]) { events.WithLabelValues(event.Type.String()).Inc() }))

	// No event tells of a Pod that went while no agent ran. This is a runner so that
	// a standby reads the data plane when it takes over, and not when it starts.
	queueEnrolled := informer.RunnerFunc(func(ctx context.Context) error {
		enrolled, err := plane.List(ctx)
		for key := range enrolled {
			q.Add(key)
		}
		return err
	})
	app.Add(q, queueEnrolled)
	return app.Metrics.Register(events)
}
