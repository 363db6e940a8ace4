package main

import (
	"cmp"
	"errors"
	"flag"
	"path/filepath"
	"slices"
	"time"

	"go.uber.org/atomic"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type object = unstructured.Unstructured

// A key names an object. It has no API version, so a manifest that moves to
// another version still names the same object.
type key struct {
	kind            schema.GroupKind
	namespace, name string
}

func keyOf(obj *object) key {
	return key{obj.GroupVersionKind().GroupKind(), obj.GetNamespace(), obj.GetName()}
}

func (k key) in(namespace string) key { return key{k.kind, namespace, k.name} }

func (k key) String() string { return k.kind.String() + " " + klog.KRef(k.namespace, k.name).String() }

type options struct {
	dir, id        string
	period, settle time.Duration
	prune          kindList
	dryRun, once   bool
}

type manager struct {
	options
	prunable kindList
	watches  watches
	queue    *queue.Queue[key]
	folder   atomic.Pointer[folder] // nil until it has settled
	failed   atomic.Int64           // keys given up on
}

func (o *options) setup(client *informer.Client) ([]informer.Runner, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	path, err := filepath.Abs(o.dir) // links stay, since a new checkout may be swapped in behind one
	if err != nil {
		return nil, err
	}
	m := &manager{options: *o, prunable: slices.Concat(o.prune, alwaysPrunable), watches: watches{client: client}}
	m.id = cmp.Or(o.id, path)
	opts := []queue.Option{
		queue.WithWorkers(4),
		queue.WithTimeout(time.Minute),
		queue.WithBackoff(time.Second/2, time.Minute),
		queue.WithMinInterval(time.Second / 2), // in case another controller undoes each repair
	}
	if o.once {
		// The attempts span 7s, in which a namespace or a CRD has time to arrive.
		opts = append(opts, queue.WithMaxAttempts(5), queue.WithGiveUp(m.countFailure))
		m.queue = queue.New("addons", queue.WithReconciler(m.reconcile), opts...)
		return []informer.Runner{m.queue, informer.RunnerFunc(m.runOnce)}, nil
	}
	m.queue = queue.New("addons", queue.WithReconciler(m.reconcile), opts...)
	m.watches.handler = handler.Map(m.queue, func(obj *object) []key { return []key{keyOf(obj)} },
		handler.GenerationChanged, handler.LabelsChanged, handler.AnnotationsChanged)
	return []informer.Runner{m.queue, informer.RunnerFunc(m.follow)}, nil
}

func (o *options) check() error {
	elect := flag.Lookup("leader-elect")
	switch {
	case o.dir == "":
		return errors.New("-dir is required")
	case o.period <= 0 || o.settle <= 0:
		return errors.New("-period and -settle must be positive")
	case o.dryRun && elect != nil && elect.Value.String() == "true":
		return errors.New("-dry-run writes nothing, so it cannot hold the Lease for -leader-elect")
	}
	return nil
}
