// Multicluster runs a small controller, which labels every Namespace, in each cluster whose kubeconfig is
// under the key "kubeconfig" of a Secret with the label reconq.example.com/cluster=true. Try -demo.
//
// It teaches queue.Task and RunOn. A changed kubeconfig restarts a cluster's controller, and one that is
// removed or refused stops it. Whoever may write such a Secret chooses an address that this program calls.
package main

import (
	"context"
	"flag"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const clusterLabel, managedLabel = "reconq.example.com/cluster", "reconq.example.com/managed"

var namespace = flag.String("secret-namespace", "reconq-examples", "the `namespace` of the clusters' Secrets")

func main() {
	demo.Main("multicluster", setup, story)
	reconq.Main("multicluster", setup)
}

func setup(app *reconq.App) error {
	if *namespace == "" { // It would mean every namespace, and so every tenant's Secrets.
		return reconq.FlagErrorf("-secret-namespace is empty")
	}
	secrets := informer.NewFiltered(app.Client, informer.Filter[*corev1.Secret]{Namespace: *namespace, LabelSelector: clusterLabel + "=true"})
	q := queue.New("clusters", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		secret, err := secrets.Get(key)
		if secret == nil {
			return err // A run that does not ask for the task ends it.
		}
		cfg, err := parseKubeconfig(secret.Data["kubeconfig"])
		if err != nil {
			return queue.Permanent(err)
		}
		run := func(ctx context.Context) (any, error) { return nil, app.RunOn(ctx, key.Name, cfg, labelNamespaces) }
		_, err = queue.Task(ctx, "controller", string(secret.Data["kubeconfig"]), run)
		return err
	}))
	secrets.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}

func labelNamespaces(app *reconq.App) error {
	namespaces := informer.New[*corev1.Namespace](app.Client)
	q := queue.New("namespaces", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		ns, err := namespaces.Get(key)
		if ns != nil {
			_, err = namespaces.Modify(ctx, ns, func(ns *corev1.Namespace) { metav1.SetMetaDataLabel(&ns.ObjectMeta, managedLabel, "true") })
		}
		return err
	}))
	namespaces.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}
