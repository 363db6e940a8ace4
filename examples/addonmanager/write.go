package main

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const fieldManager = "addonmanager"

// apply takes the fields that want has, and no others. found is nil if the object is missing.
func (m *manager) apply(ctx context.Context, r *resource, want, found *object) error {
	if rival := define(want, found, m.id); rival != "" {
		return m.reportClash(ctx, r, found, rival)
	}
	folders := foldersOf(found)
	mark(want, folders.Clone().Insert(m.id))
	live, wrote, err := m.prepare(ctx, r, want, found)
	if err != nil {
		return err
	}
	if live != nil {
		want.SetResourceVersion(live.GetResourceVersion()) // The object may opt out meanwhile, or gain a folder.
	}
	got := live
	if !wrote || !m.dryRun { // A dry run has not stored prepare's write, which the apply would build on.
		got, err = m.applyWithRepeats(ctx, r, want, live)
	}
	switch {
	case err != nil:
		return err
	case found == nil:
		m.say(ctx, "Created", "Would create")
	case live == nil:
		m.say(ctx, "Replaced", "Would replace")
	case len(folders) == 0:
		m.say(ctx, "Took over", "Would take over")
	case !folders.Has(m.id):
		m.say(ctx, "Began to share", "Would share", "withFolders", sets.List(folders))
	case wrote || differ(found, got):
		m.say(ctx, "Updated", "Would update")
	}
	return nil
}

// reportClash leaves an object as another folder defines it. It adds this folder to the mark even so,
// or the other would delete the object along with its own manifest.
func (m *manager) reportClash(ctx context.Context, r *resource, live *object, rival string) error {
	folders := foldersOf(live).Insert(m.id)
	if _, err := r.Modify(ctx, live, func(obj *object) { mark(obj, folders) }, m.writeOptions(informer.FieldManager(fieldManager))...); err != nil {
		return err
	}
	return queue.Permanent(fmt.Errorf("not applied, because the folder %q defines it differently: make the two manifests alike or, "+
		"if that folder no longer runs, remove it from the annotation %s", rival, folderAnnotation))
}

func (m *manager) create(ctx context.Context, r *resource, want *object) error {
	if _, err := r.Create(ctx, want, m.writeOptions(informer.FieldManager(fieldManager))...); err != nil {
		return err
	}
	m.say(ctx, "Created", "Would create")
	return nil
}

// release unmarks an object that has moved from Reconcile to EnsureExists, so that
// it outlives its manifest.
func (m *manager) release(ctx context.Context, r *resource, live *object) error {
	released := live.DeepCopy()
	released.SetLabels(with(live.GetLabels(), modeLabel, ensureExistsMode))
	unstructured.RemoveNestedField(released.Object, "metadata", "annotations", keyAnnotation)
	unstructured.RemoveNestedField(released.Object, "metadata", "annotations", folderAnnotation)
	unstructured.RemoveNestedField(released.Object, "metadata", "annotations", definitionAnnotation)
	_, err := m.replace(ctx, r, live, released)
	if err == nil {
		m.say(ctx, "Stopped reconciling", "Would stop reconciling")
	}
	return err
}

// leave takes this folder out of the mark of an object that other folders apply too.
func (m *manager) leave(ctx context.Context, r *resource, live *object) error {
	others := foldersOf(live).Delete(m.id)
	_, err := r.Modify(ctx, live, func(obj *object) { mark(obj, others) }, m.writeOptions(informer.FieldManager(fieldManager))...)
	if err == nil {
		m.say(ctx, "Left to other folders", "Would leave to other folders", "folders", sets.List(others))
	}
	return err
}

// replace sends the difference between live and next, unless the object has changed meanwhile.
func (m *manager) replace(ctx context.Context, r *resource, live, next *object) (*object, error) {
	return r.Modify(ctx, live, next.DeepCopyInto, m.writeOptions(informer.FieldManager(fieldManager))...)
}

func (m *manager) writeOptions(opts ...informer.WriteOption) []informer.WriteOption {
	if m.dryRun && !m.client.IsShadow() { // A shadow makes the dry run itself, and reports it.
		return append(opts, informer.DryRun())
	}
	return opts
}

// say logs a write. The queue's logger names the object.
func (m *manager) say(ctx context.Context, did, would string, keysAndValues ...any) {
	if m.dryRun {
		did = would
	}
	klog.FromContext(ctx).Info(did, keysAndValues...)
}

// differ compares contents, since a dry run keeps the resourceVersion.
func differ(a, b *object) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	dropServerFields(a)
	dropServerFields(b)
	return !reflect.DeepEqual(a, b)
}
