package main

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
)

const (
	fieldManager = "addonmanager"

	// appliedAnnotation marks what the manager applied. It holds the object's own
	// key, because labels and annotations get copied: by people, and from a
	// Deployment to its ReplicaSets.
	appliedAnnotation = "reconq.example.com/applied-as"
)

func isOurs(live *object) bool {
	return live.GetLabels()[modeLabel] == reconcileMode && live.GetAnnotations()[appliedAnnotation] == keyOf(live).String()
}

// apply takes the fields that want has, and no others. live may be nil.
func (m *manager) apply(ctx context.Context, w *watch, want, live *object) error {
	want.SetAnnotations(with(want.GetAnnotations(), appliedAnnotation, keyOf(want).String()))
	if live != nil {
		want.SetResourceVersion(live.GetResourceVersion()) // it may opt out meanwhile
	}
	got, err := w.Apply(ctx, want, fieldManager, m.writeOptions(informer.Force())...)
	switch {
	case err != nil:
		return err
	case live == nil:
		m.say(ctx, "Created", "Would create")
	case differ(live, got):
		m.say(ctx, "Updated", "Would update")
	}
	return nil
}

func (m *manager) create(ctx context.Context, w *watch, want *object) error {
	if _, err := w.Create(ctx, want, m.writeOptions(informer.FieldManager(fieldManager))...); err != nil {
		return err
	}
	m.say(ctx, "Created", "Would create")
	return nil
}

// release unmarks an object that has moved from Reconcile to EnsureExists, so that
// it outlives its manifest.
func (m *manager) release(ctx context.Context, w *watch, live *object) error {
	_, err := w.Modify(ctx, live, func(obj *object) {
		obj.SetLabels(with(obj.GetLabels(), modeLabel, ensureExistsMode))
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", appliedAnnotation)
	}, m.writeOptions()...)
	if err == nil {
		m.say(ctx, "Stopped reconciling", "Would stop reconciling")
	}
	return err
}

func (m *manager) writeOptions(opts ...informer.WriteOption) []informer.WriteOption {
	if m.dryRun {
		return append(opts, informer.DryRun())
	}
	return opts
}

// say logs a write. The queue's logger names the object.
func (m *manager) say(ctx context.Context, did, would string) {
	if m.dryRun {
		did = would
	}
	klog.FromContext(ctx).Info(did)
}

func with(m map[string]string, name, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[name] = value
	return m
}

// differ compares contents, since a dry run keeps the resourceVersion.
func differ(a, b *object) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	dropServerFields(a)
	dropServerFields(b)
	return !reflect.DeepEqual(a, b)
}
