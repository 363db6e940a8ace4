// Quickstart is the README's controller. It gives every ConfigMap in the namespace
// "quickstart" a label that counts its keys, on the cluster that $KUBECONFIG names.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func main() {
	cfg, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, cfg)
		stop()
	}
	if err != nil {
		log.Fatal(err)
	}
}

// run labels each ConfigMap with its number of keys, until ctx ends.
func run(ctx context.Context, cfg *rest.Config) error {
	client, err := informer.NewClient(cfg)
	if err != nil {
		return err
	}
	maps := informer.NewFiltered(client, informer.Filter[*corev1.ConfigMap]{Namespace: "quickstart"})
	q := queue.New("counter", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		cm, err := maps.Get(key)
		if cm == nil {
			return err // nil if it was deleted
		}
		_, err = maps.Modify(ctx, cm, func(cm *corev1.ConfigMap) { // sends nothing if nothing changes
			metav1.SetMetaDataLabel(&cm.ObjectMeta, "keys", strconv.Itoa(len(cm.Data)))
		})
		return err // retried, with backoff
	}))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return client.Run(ctx, q)
}
