package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
)

// A key names a role or a binding.
type key struct {
	kind string
	name types.NamespacedName
}

func keyOf(kind string, obj metav1.Object) key {
	return key{kind, types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
}

func (k key) String() string { return k.kind + " " + strings.TrimPrefix(k.name.String(), "/") }

type reconciler struct {
	*options
	client *informer.Client
	wanted atomic.Pointer[manifests]
}

func (r *reconciler) reconcile(ctx context.Context, k key) error {
	switch want := r.wanted.Load().objects[k].(type) {
	case *rbacv1.Role:
		return reconcileObject(ctx, r, k, want)
	case *rbacv1.ClusterRole:
		if want.AggregationRule != nil && !r.once {
			want = want.DeepCopy()
			want.Rules = nil // Keeping them in force would fight the aggregation controller.
		}
		return reconcileObject(ctx, r, k, want)
	case *rbacv1.RoleBinding:
		return reconcileObject(ctx, r, k, want)
	case *rbacv1.ClusterRoleBinding:
		return reconcileObject(ctx, r, k, want)
	}
	return nil // It has left the files, and nothing is ever pruned.
}

// An object is a pointer to the API type S.
type object[S any] interface {
	*S
	informer.Object
}

// reconcileObject reads, decides and writes. If someone else writes meanwhile it
// fails, and the queue's retry reads and decides again.
func reconcileObject[S any, T object[S]](ctx context.Context, r *reconciler, k key, want T) error {
	w := informer.NewWriter[T](r.client)
	live, err := w.GetLive(ctx, k.name)
	if err != nil {
		return err
	}
	merged := T(new(S))
	if live != nil {
		merged = live.DeepCopyObject().(T)
	}
	p, remark := r.merge(merged, want), ""
	if live == nil {
		p.operation = create
	}
	if p.operation != none && r.client.IsShadow() {
		remark = " (not done: shadow run)" // The writes below are dry runs, which the shadow reports.
	}

	switch {
	case p.operation == none:
	case live != nil && live.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false":
		remark = " (not done: autoupdate is false)"
	case r.dryRun:
		remark = " (not done: dry run)"
	case p.operation == create:
		err = createObject(ctx, r.client, want)
	case p.operation == update:
		_, err = w.Update(ctx, merged)
	case p.operation == recreate:
		err = replace(ctx, r.client, live, want)
	}
	if err != nil || p.operation == none && !r.once {
		return err
	}
	heading := fmt.Sprintf("%s: %s%s", k, p.operation, remark)
	_, err = fmt.Fprintln(r.out, strings.Join(append([]string{heading}, p.differences...), "\n  "))
	return err
}

func createObject[T informer.Object](ctx context.Context, c *informer.Client, want T) error {
	if namespace := want.GetNamespace(); namespace != "" {
		if err := ensureNamespace(ctx, informer.NewWriter[*corev1.Namespace](c), namespace); err != nil {
			return err
		}
	}
	_, err := informer.NewWriter[T](c).Create(ctx, want)
	return err
}

// ensureNamespace creates a missing namespace if the account has the right to. An account can have rights to
// roles and none to namespaces.
func ensureNamespace(ctx context.Context, w *informer.Writer[*corev1.Namespace], name string) error {
	live, err := w.GetLive(ctx, types.NamespacedName{Name: name})
	if live != nil || err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	_, err = w.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// replace deletes a binding only if the server has no objection to the new one but its name.
func replace[T informer.Object](ctx context.Context, c *informer.Client, live, want T) error {
	w := informer.NewWriter[T](c)
	if _, err := w.Create(ctx, want, informer.DryRun()); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	// IfUnchanged spares a binding that has just been protected.
	if err := w.Delete(ctx, live, informer.IfUnchanged()); err != nil {
		return err
	}
	if c.IsShadow() {
		return nil // The old binding still has the name.
	}
	_, err := w.Create(ctx, want)
	return err
}
