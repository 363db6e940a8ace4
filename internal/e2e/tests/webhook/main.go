// Webhook is the recipe of docs/operators.md: a controller that also serves a validating and a
// conversion webhook, with controller-runtime's server. It labels each Widget with its replicas.
package main

import (
	"context"
	"flag"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

func main() {
	var options webhook.Options
	flag.StringVar(&options.Host, "webhook-host", "127.0.0.1", "serve the webhooks on this `host`; in a Pod, empty for all")
	flag.IntVar(&options.Port, "webhook-port", webhook.DefaultPort, "serve the webhooks on this `port`")
	flag.StringVar(&options.CertDir, "webhook-certs", "/certs", "`folder` with tls.crt and tls.key")
	reconq.Main("widgets", func(app *reconq.App) error {
		serveWebhooks(app, options)
		addController(app)
		return nil
	}, informer.WithScheme(newScheme()))
}

func serveWebhooks(app *reconq.App, options webhook.Options) {
	log.SetLogger(klog.Background())
	server := webhook.NewServer(options)
	server.Register("/validate", admission.WithValidator(newScheme(), validator{}))
	server.Register("/convert", conversion.NewWebhookHandler(newScheme(), conversion.NewRegistry()))
	app.Serve(informer.RunnerFunc(server.Start))

	// The caches wait for the conversion webhook, and its Service waits for a ready Pod.
	started := server.StartedChecker()
	app.Ready = func() error { return started(nil) }
}

func addController(app *reconq.App) {
	widgets := informer.New[*Widget](app.Client)
	q := queue.New("widgets", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		w, err := widgets.Get(key)
		if w == nil {
			return err
		}
		_, err = widgets.Modify(ctx, w, func(w *Widget) { metav1.SetMetaDataLabel(&w.ObjectMeta, "replicas", strconv.Itoa(w.Replicas)) })
		return err
	}))
	widgets.AddEventHandler(handler.ObjectHandler(q.AddObject))
	app.Add(q)
}
