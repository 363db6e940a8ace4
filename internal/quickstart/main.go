// Quickstart is the README's controller. It gives every ConfigMap in the namespace
// "quickstart" a label that counts its keys.
package main

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func main() { reconq.Main("counter", setup) }

// setup labels each ConfigMap in one namespace with its number of keys.
func setup(app *reconq.App) error {
	maps := informer.NewFiltered(app.Client, informer.Filter[*corev1.ConfigMap]{Namespace: "quickstart"})
	reconcile := func(ctx context.Context, key types.NamespacedName) error {
		cm, err := maps.Get(key)
		if cm == nil {
			return err // nil if it was deleted
		}
		_, err = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) { // sends nothing if nothing changes
			metav1.SetMetaDataLabel(&cm.ObjectMeta, "keys", strconv.Itoa(len(cm.Data)))
		})
		return err // retried, with backoff
	}
	// The queue is typed by its key. 20 attempts span about 20 minutes; the default is to retry for ever.
	q := queue.New("maps", queue.WithReconciler(reconcile), queue.WithMaxAttempts(20))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
	return nil
}
