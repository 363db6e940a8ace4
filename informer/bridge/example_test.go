package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/queue"
)

// An operator tries a new build in shadow, with one controller already on a reconq queue.
func Example() { //nolint:testableexamples // It needs a cluster.
	ctx := ctrl.SetupSignalHandler()
	mgr, err := bridge.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{},
		informer.WithShadow(func(c informer.Change) { fmt.Println("would", c.Verb, c.Resource, c.Key, c.Fields) }))
	if err != nil {
		log.Fatal(err)
	}

	q := queue.New("labeler", bridge.Reconciler(reconcile.AsReconciler(mgr.GetClient(), labeler{mgr})))
	configMaps, err := mgr.GetCache().GetInformer(ctx, &corev1.ConfigMap{})
	if err != nil {
		log.Fatal(err)
	}
	_, err = configMaps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	if err := errors.Join(err, bridge.Add(mgr, q)); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctx); err != nil {
		log.Fatal(err)
	}
}

func ExampleReconciler() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	q := queue.New("sites", bridge.Reconciler(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		fmt.Println(req, "attempt", queue.Attempt(ctx))
		if queue.Attempt(ctx) == 1 {
			return ctrl.Result{}, errors.New("not yet")
		}
		stop()
		return ctrl.Result{}, nil
	})))
	q.Add(types.NamespacedName{Namespace: "shop", Name: "web"})
	fmt.Println(q.Run(ctx))
	// Output:
	// shop/web attempt 1
	// shop/web attempt 2
	// <nil>
}
