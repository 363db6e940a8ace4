package main

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLeavesAStaleBundle(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		o, rotated := options{file(t, cert), "blue", "", 50 * time.Second}, cert+cert
		return informertest.Scenario{
			Cluster: []informertest.Option{
				informertest.WithFiles("rbac.yaml"),
				informertest.WithObjects(newMutating("inject", "blue")),
			},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:webhookpatcher"
				return reconq.Run(ctx, cfg, "webhookpatcher", o.setup)
			},
			Steps: []informertest.Actor{
				func(context.Context, *rest.Config) error { return os.WriteFile(o.caBundle, []byte(rotated), 0o600) },
				func(ctx context.Context, cfg *rest.Config) error {
					patch := []byte(`{"webhooks": [{"name": "a.example.com", "clientConfig": {"caBundle": null}}]}`)
					_, err := admissionclient.NewForConfigOrDie(cfg).MutatingWebhookConfigurations().Patch(ctx, "inject", types.StrategicMergePatchType, patch, metav1.PatchOptions{})
					return err
				},
			},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				config, err := admissionclient.NewForConfigOrDie(cfg).MutatingWebhookConfigurations().Get(ctx, "inject", metav1.GetOptions{})
				if err != nil {
					return err
				}
				for _, w := range config.Webhooks {
					if string(w.ClientConfig.CABundle) != rotated {
						return fmt.Errorf("%s has a stale bundle", w.Name)
					}
				}
				return nil
			},
		}
	})
}
