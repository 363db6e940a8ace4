package main

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

type options struct{ rules table }

func (o *options) setup(app *reconq.App) error {
	l := &labeller{o.rules, informer.NewFiltered(app.Client, informer.Filter[*corev1.Node]{Transform: onlyLabels})}
	if len(l.rules) == 0 {
		l.rules = defaultTable
	}
	q := queue.New("nodes", queue.WithReconciler(l.reconcile), queue.WithWorkers(4))
	l.nodes.AddEventHandler(handler.ObjectHandler(q.AddObject, handler.LabelsChanged))
	app.Add(q)
	return nil
}

// onlyLabels drops the bulk of a Node, such as its list of images. The informer
// keeps its name, UID and version regardless.
func onlyLabels(node *corev1.Node) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.Labels}}
}

type labeller struct {
	rules table
	nodes *informer.Informer[*corev1.Node]
}

func (l *labeller) reconcile(ctx context.Context, key types.NamespacedName) error {
	node, err := l.nodes.Get(key)
	if node == nil {
		return err
	}
	changes := l.rules.changes(node.Labels)
	if len(changes) == 0 {
		return nil // Modify would read the live Node only to find that out
	}
	_, err = l.nodes.Modify(ctx, node, func(node *corev1.Node) { maps.Copy(node.Labels, changes) })
	return err
}
