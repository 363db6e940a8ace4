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
	kind string
}

func newChildren[T child](client *informer.Client, kind string) children[T] {
	return children[T]{informer.NewFiltered(client, informer.Filter[T]{LabelSelector: managedByLabel + "=" + manager}), kind}
}

// find returns whatever has the Gateway's name. The cache has only what bears the
// operator's label, so a miss is put to the server.
func (c children[T]) find(ctx context.Context, gw *Gateway) (obj T, found bool, err error) {
	var none T
	key := types.NamespacedName{Namespace: gw.Namespace, Name: gw.Name}
	if obj, err = c.Get(key); obj == none && err == nil {
		obj, err = c.GetLive(ctx, key)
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

// apply takes back every field in config, whoever has changed it. That would also
// seize a stranger's object, so it first looks at what has the name. An orphan that
// bears the operator's label is adopted.
func (c children[T]) apply(ctx context.Context, gw *Gateway, config any) (none T, _ error) {
	obj, found, err := c.find(ctx, gw)
	if err != nil {
		return none, err
	}
	if found && !metav1.IsControlledBy(obj, gw) && (metav1.GetControllerOf(obj) != nil || obj.GetLabels()[managedByLabel] != manager) {
		return none, fmt.Errorf("a %s named %s exists and is not this Gateway's", c.kind, gw.Name)
	}
	return c.Apply(ctx, config, manager, informer.Force())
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
