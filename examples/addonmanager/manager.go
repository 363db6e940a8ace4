package main

import (
	"cmp"
	"flag"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq"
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
	client   *informer.Client
	queue    *queue.Queue[key]
	prunable map[schema.GroupKind]*addonCache
	folder   atomic.Pointer[folder] // nil until two readings of the folder have agreed
	failed   atomic.Int64           // how many files, kinds and keys have failed, under -once

	caches, resources sync.Map // by schema.GroupVersionKind; see watches.go
}

func (o *options) setup(app *reconq.App) error {
	if err := o.check(); err != nil {
		return err
	}
	path, err := filepath.Abs(o.dir) // Links are not resolved, since a new checkout may be swapped in behind one.
	if err != nil {
		return err
	}
	m := &manager{options: *o, client: app.Client, prunable: map[schema.GroupKind]*addonCache{}}
	m.id = cmp.Or(o.id, path)
	if app.Client.IsShadow() { // A shadow gives runners only 10s to queue their keys.
		m.dryRun, m.settle = true, min(o.settle, time.Second)
	}

	scan, opts := m.follow, []queue.Option{
		queue.WithWorkers(4),
		queue.WithTimeout(time.Minute),
		queue.WithBackoff(time.Second/2, time.Minute),
	}
	if o.once {
		// The attempts span 7s, in which a namespace or a CRD has time to arrive.
		scan, opts = m.runOnce, append(opts, queue.WithMaxAttempts(5), queue.WithGiveUp(m.countFailure))
	}
	m.queue = queue.New("addons", queue.WithReconciler(m.reconcile), opts...)
	for _, kind := range slices.Concat(o.prune, alwaysPrunable) {
		if m.prunable[kind.GroupKind()] == nil {
			m.prunable[kind.GroupKind()] = m.watch(kind)
		}
	}
	app.Add(m.queue, informer.RunnerFunc(scan))
	return nil
}

func (o *options) check() error {
	elect := flag.Lookup("leader-elect")
	switch {
	case o.dir == "":
		return reconq.FlagErrorf("-dir is required")
	case o.period <= 0 || o.settle <= 0:
		return reconq.FlagErrorf("-period and -settle must be positive")
	case o.dryRun && elect != nil && elect.Value.String() == "true":
		return reconq.FlagErrorf("-dry-run writes nothing, so it cannot hold the Lease for -leader-elect")
	}
	return nil
}
