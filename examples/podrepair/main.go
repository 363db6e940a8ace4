// Podrepair finds the Pods on one node whose named init container has failed with
// a given exit code, labels or deletes them, and says so in an Event.
//
//	podrepair -node worker-1 -init-container check-network -exit-code 3 -action delete
//	podrepair -demo
//
// It suits a failure that only a new Pod can mend, as when a Pod has started before
// its node's network plugin. If other failures share the exit code, tell them apart
// with -termination-message. Run it in a DaemonSet, as deploy.yaml does.
//
// The default action sets the label reconq.example.com/broken=true, and takes it
// off if the container later succeeds. Deleting repairs only a Pod that a controller
// will replace, and goes on for as long as the replacements fail too.
//
// The example shows a field selector, Events, and a delete that is safe on a cache that lags.
package main

import (
	"context"
	"flag"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type options struct {
	node, container, message, action string
	exitCode                         int
}

func main() {
	var o options
	flag.StringVar(&o.node, "node", os.Getenv("NODE_NAME"), "`name` of the node to work on (default: $NODE_NAME)")
	flag.StringVar(&o.container, "init-container", "", "`name` of the init container to look at")
	flag.IntVar(&o.exitCode, "exit-code", 1, "the exit `code` that means that the Pod is broken")
	flag.StringVar(&o.message, "termination-message", "", "count a failure only if its termination message contains this `text`")
	flag.StringVar(&o.action, "action", "label", "what to do with a broken Pod: label or delete")
	demo.Main("podrepair", o.setup, o.story)
	reconq.Main("podrepair", o.setup)
}

func (o *options) setup(app *reconq.App) error {
	if err := o.check(); err != nil {
		return err
	}
	// Under a mistyped name the agent would see no Pods, and would seem to be well.
	node, err := informer.NewWriter[*corev1.Node](app.Client).GetLive(context.Background(), types.NamespacedName{Name: o.node})
	if err != nil {
		return err
	}
	if node == nil {
		return reconq.FlagErrorf("-node: no Node is named %q", o.node)
	}
	app.Lease.Name += "." + o.node // Each node has its own leader.

	r := &repairer{
		options: *o,
		events:  app.Events,
		pods: informer.NewFiltered(app.Client, informer.Filter[*corev1.Pod]{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", o.node).String(),
		}),
	}
	q := queue.New("pods", queue.WithReconciler(r.reconcile))
	r.pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}

func (o *options) check() error {
	switch problems := validation.IsDNS1123Label(o.container); {
	case o.node == "":
		return reconq.FlagErrorf("-node or $NODE_NAME is required")
	case o.container == "":
		return reconq.FlagErrorf("-init-container is required")
	case len(problems) > 0:
		return reconq.FlagErrorf("-init-container %q is not a container's name: %s", o.container, strings.Join(problems, "; "))
	case o.exitCode < 1 || o.exitCode > 255:
		return reconq.FlagErrorf("-exit-code %d is not a failure's: it must be from 1 to 255", o.exitCode)
	case o.action != "label" && o.action != "delete":
		return reconq.FlagErrorf("-action %q is neither label nor delete", o.action)
	}
	return nil
}
