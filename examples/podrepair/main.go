// Podrepair finds the Pods on one node whose named init container has failed with
// a given exit code, labels or deletes them, and says so in an Event.
//
//	podrepair -node worker-1 -init-container check-network -exit-code 3 -action delete
//	podrepair -demo
//
// It suits a failure that only a new Pod can mend, as when a Pod has started before
// its node's network plugin. Run it in a DaemonSet, with $NODE_NAME set from
// spec.nodeName.
//
// The default action sets the label reconq.example.com/broken=true, and takes it
// off if the container later succeeds. Deleting repairs only a Pod that a controller
// will replace, and goes on for as long as the replacements fail too.
//
// The example shows a field selector, and a delete that is safe on a cache that lags.
package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconq/reconq/examples/internal/app"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type options struct {
	node, container, action string
	exitCode                int
}

func main() {
	var o options
	flag.StringVar(&o.container, "init-container", "", "`name` of the init container to look at")
	flag.IntVar(&o.exitCode, "exit-code", 1, "the exit `code` that means that the Pod is broken")
	flag.StringVar(&o.action, "action", "label", "what to do with a broken Pod: label or delete")
	app.Main(app.Example{Name: "podrepair", Setup: o.setup, Demo: o.demo, Node: &o.node})
}

func (o *options) setup(client *informer.Client) ([]informer.Runner, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	r := &repairer{
		options: *o,
		events:  informer.NewWriter[*corev1.Event](client),
		pods: informer.NewFiltered(client, informer.Filter[*corev1.Pod]{
			FieldSelector: fields.OneTermEqualSelector("spec.nodeName", o.node).String(),
		}),
	}
	q := queue.New("pods", queue.WithReconciler(r.reconcile))
	r.pods.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return []informer.Runner{q}, nil
}

func (o *options) check() error {
	switch problems := validation.IsDNS1123Label(o.container); {
	case o.container == "":
		return errors.New("-init-container is required")
	case len(problems) > 0:
		return fmt.Errorf("-init-container %q is not a container's name: %s", o.container, strings.Join(problems, "; "))
	case o.exitCode < 1 || o.exitCode > 255:
		return fmt.Errorf("-exit-code %d is not a failure's: it must be from 1 to 255", o.exitCode)
	case o.action != "label" && o.action != "delete":
		return fmt.Errorf("-action %q is neither label nor delete", o.action)
	}
	return nil
}
