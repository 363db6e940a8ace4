package main

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/reconq/reconq/queue"
)

func (m *manager) reconcile(ctx context.Context, k key) error {
	f := m.folder.Load()
	if f == nil {
		return nil // Every key is queued once the folder has settled.
	}
	defined := f.byKey[k]
	if len(defined) == 0 {
		return m.prune(ctx, f, k)
	}
	err := m.install(ctx, k, defined)
	if m.dryRun && f.wouldMend(defined[0], err) {
		m.say(ctx, "Created", "Would create")
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", defined[0].source, err)
	}
	return nil
}

func (m *manager) install(ctx context.Context, k key, defined []manifest) error {
	r, err := m.resourceOf(ctx, defined[0].GroupVersionKind())
	if err != nil {
		return err
	}
	if scoped := r.scope(k); scoped != k {
		m.queue.Add(scoped) // The object's events have this key.
		return nil
	}
	if len(defined) > 1 {
		return queue.Permanent(fmt.Errorf("%v is defined again at %s", k, defined[1].source))
	}
	want := defined[0].DeepCopy()
	want.SetNamespace(k.namespace)

	live, err := r.getLive(ctx, k) // The cache lacks an object that has no mode label.
	switch {
	case err != nil || live != nil && optedOut(live):
		return err
	case modeOf(want) == reconcileMode:
		return m.apply(ctx, r, want, live)
	case live == nil:
		return m.create(ctx, r, want)
	case isApplied(live) && len(foldersOf(live).Delete(m.id)) == 0:
		return m.release(ctx, r, live)
	case foldersOf(live).Has(m.id):
		return m.leave(ctx, r, live)
	}
	return nil
}

func isRBAC(obj *object) bool { return obj.GroupVersionKind().Group == rbacv1.GroupName }

func optedOut(live *object) bool {
	return isRBAC(live) && live.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false"
}
