package main

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
)

const (
	manager        = "gatewaydeployer"
	managedByLabel = "app.kubernetes.io/managed-by"
)

// child is a pointer to an object, which can be compared with nil.
type child interface {
	comparable
	informer.Object
}

// children are the objects of one kind that Gateways own. Each has its Gateway's name.
type children[T child] struct {
	*informer.Informer[T]
	kind   string
	owners *informer.Writer[*Gateway]
}

func newChildren[T child](client *informer.Client, kind string) children[T] {
	labelled := informer.Filter[T]{LabelSelector: managedByLabel + "=" + manager}
	return children[T]{informer.NewFiltered(client, labelled), kind, informer.NewWriter[*Gateway](client)}
}

// find returns whatever has the Gateway's name. The cache has only what bears the
// operator's label, so a miss is put to the server.
func (c children[T]) find(ctx context.Context, gw *Gateway) (obj T, found bool, err error) {
	var none T
	if obj, err = c.Get(keyOf(gw)); obj == none && err == nil {
		obj, err = c.GetLive(ctx, keyOf(gw))
	}
	return obj, obj != none, err
}

// owned returns the Gateway's own object, or nil.
func (c children[T]) owned(ctx context.Context, gw *Gateway) (none T, _ error) {
	obj, found, err := c.find(ctx, gw)
	if !found || !metav1.IsControlledBy(obj, gw) {
		return none, err
	}
	return obj, nil
}

// A configuration is one of client-go's apply configurations.
type configuration[C any] interface{ WithResourceVersion(string) C }

// apply takes back every field in config, whoever has changed it. That would also
// seize a stranger's object, so it first looks at what has the name. If it finds an
// object, it writes on condition that this has not changed.
func apply[T child, C configuration[C]](ctx context.Context, c children[T], gw *Gateway, config C) (none T, _ error) {
	obj, found, err := c.find(ctx, gw)
	if found {
		config, err = config.WithResourceVersion(obj.GetResourceVersion()), c.mayClaim(ctx, gw, obj)
	}
	if err != nil {
		return none, err
	}
	return c.Apply(ctx, config, manager, informer.Force())
}

// mayClaim allows the Gateway its own object, and an orphan with the operator's label.
func (c children[T]) mayClaim(ctx context.Context, gw *Gateway, obj T) error {
	if metav1.IsControlledBy(obj, gw) {
		return nil
	}
	if metav1.GetControllerOf(obj) != nil || obj.GetLabels()[managedByLabel] != manager {
		return fmt.Errorf("a %s named %s exists and is not this Gateway's", c.kind, gw.Name)
	}
	// Caches lag each other: it may be this very Gateway's deletion that orphaned it.
	live, err := c.owners.GetLive(ctx, keyOf(gw))
	if err == nil && (live == nil || live.UID != gw.UID || live.DeletionTimestamp != nil) {
		return fmt.Errorf("the Gateway is being deleted, and cannot adopt a %s", c.kind)
	}
	return err
}

// prune deletes the Gateway's own object, unless it has changed hands meanwhile.
func (c children[T]) prune(ctx context.Context, gw *Gateway) error {
	var none T
	obj, err := c.owned(ctx, gw)
	if obj == none || obj.GetDeletionTimestamp() != nil {
		return err
	}
	return c.Delete(ctx, obj, informer.IfUnchanged())
}

func keyOf(gw *Gateway) types.NamespacedName {
	return types.NamespacedName{Namespace: gw.Namespace, Name: gw.Name}
}
