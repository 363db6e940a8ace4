package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/queue"
)

const (
	revisionLabel = "reconq.example.com/revision"

	// A stale bundle can block every write to a cluster, so retries never end.
	fastRetries = 5
	fastDelay   = 500 * time.Millisecond
	slowDelay   = time.Minute
)

type (
	mutating   = admissionv1.MutatingWebhookConfiguration
	validating = admissionv1.ValidatingWebhookConfiguration
)

type configuration interface {
	*mutating | *validating
	informer.Object
}

type options struct {
	caBundle, revision, suffix string
	readPeriod                 time.Duration
}

func (o *options) setup(app *reconq.App) error {
	selector, err := labels.ValidatedSelectorFromSet(labels.Set{revisionLabel: o.revision})
	if err != nil {
		return reconq.FlagErrorf("-revision: %w", err)
	}
	if problems := validation.IsDNS1123Subdomain(strings.TrimPrefix(o.suffix, ".")); o.suffix != "" && len(problems) > 0 {
		return reconq.FlagErrorf("-webhook-suffix %q is not a domain: %s", o.suffix, strings.Join(problems, "; "))
	}
	if o.readPeriod <= 0 {
		return reconq.FlagErrorf("-read-period %v is not positive", o.readPeriod)
	}
	if o.caBundle == "" {
		return reconq.FlagErrorf("-ca-bundle is required")
	}
	if _, err := readBundle(o.caBundle); err != nil {
		return fmt.Errorf("-ca-bundle: %w", err)
	}
	file := &bundleFile{path: o.caBundle, period: o.readPeriod}
	app.Add(
		file,
		newPatcher("mutating", app.Client, selector, file, func(c *mutating, bundle []byte) {
			for i, webhook := range c.Webhooks {
				if o.covers(webhook.Name) {
					c.Webhooks[i].ClientConfig.CABundle = bundle
				}
			}
		}),
		newPatcher("validating", app.Client, selector, file, func(c *validating, bundle []byte) {
			for i, webhook := range c.Webhooks {
				if o.covers(webhook.Name) {
					c.Webhooks[i].ClientConfig.CABundle = bundle
				}
			}
		}),
	)
	return nil
}

// covers matches whole labels, so the suffix example.com does not cover notexample.com.
func (o *options) covers(webhook string) bool {
	return o.suffix == "" || strings.HasSuffix("."+webhook, "."+strings.TrimPrefix(o.suffix, "."))
}

// newPatcher returns the queue for one kind of configuration.
func newPatcher[T configuration](name string, client *informer.Client, selector labels.Selector, file *bundleFile, set func(T, []byte)) informer.Runner {
	configs := informer.NewFiltered(client, informer.Filter[T]{LabelSelector: selector.String()})
	reconcile := func(ctx context.Context, key types.NamespacedName) error {
		config, err := configs.Get(key)
		bundle := file.bundle()
		if config == nil || bundle == nil { // The file's first reading queues every key.
			return err
		}
		_, err = configs.Modify(ctx, config, func(config T) { set(config, bundle) })
		return err
	}
	q := queue.New(name, queue.WithReconciler(reconcile), queue.WithMinInterval(fastDelay),
		queue.WithRateLimiter(workqueue.NewTypedItemFastSlowRateLimiter[types.NamespacedName](fastDelay, slowDelay, fastRetries)))
	configs.AddEventHandler(handler.ObjectHandler(q.AddObject))
	file.onChange(func() {
		all, _ := configs.List("", nil) // An object that cannot be read now causes an event once it can be.
		for _, config := range all {
			q.Add(types.NamespacedName{Name: config.GetName()})
		}
	})
	return q
}
