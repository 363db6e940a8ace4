// Podenroller is a node agent that enrols Pods in a data plane, as a service mesh's
// or a firewall's does.
//
//	podenroller -node worker-1 -state-file /var/lib/podenroller/state.json
//	podenroller -demo
//
// A Pod is enrolled if its namespace has the label reconq.example.com/enrol=true,
// unless the Pod has that label with the value false. Once it is in the data plane it
// gets the annotation reconq.example.com/enrolled=true. It is taken out when the
// labels no longer call for it, when it completes, and when it is gone, even if that
// happened while the agent was down. A terminating Pod stays in, so that it can drain.
// The counts of Pod events, by type, are logged each minute and on stopping.
//
// Run it in a DaemonSet, with $NODE_NAME set from spec.nodeName and the state file's
// folder on a hostPath volume. If two agents can overlap on a node, pass -leader-elect.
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

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/reconq/reconq/examples/internal/app"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type options struct {
	node, stateFile string
}

func main() {
	var o options
	flag.StringVar(&o.stateFile, "state-file", "", "keep the enrolled Pods in this `file`, whose folder must exist")
	app.Main(app.Example{Name: "podenroller", Setup: o.setup, Demo: o.demo, Node: &o.node})
}

func (o *options) setup(client *informer.Client) ([]informer.Runner, error) {
	if o.stateFile == "" {
		return nil, errors.New("-state-file is required")
	}
	plane, err := openStateFile(o.stateFile)
	if err != nil {
		return nil, err
	}
	return wire(client, o.node, plane, new(eventCounts)), nil
}

func wire(client *informer.Client, node string, plane dataPlane, counts *eventCounts) []informer.Runner {
	e := &enroller{
		plane:      plane,
		namespaces: informer.NewFiltered(client, informer.Filter[*corev1.Namespace]{LabelSelector: enrolLabel + "=true"}),
		pods: informer.NewFiltered(client, informer.Filter[*corev1.Pod]{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String(),
		}),
	}
	q := queue.New("pods", queue.WithReconciler(e.reconcile))
	e.pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
	e.pods.AddEventHandler(handler.Events(counts.count))

	// No event tells of a Pod that went while no agent ran. This is a runner so that
	// a standby reads the data plane when it takes over, and not when it starts.
	queueEnrolled := informer.RunnerFunc(func(ctx context.Context) error {
		enrolled, err := plane.List(ctx)
		for key := range enrolled {
			q.Add(key)
		}
		return err
	})
	return []informer.Runner{q, queueEnrolled, counts}
}
