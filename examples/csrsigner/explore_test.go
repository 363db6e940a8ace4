package main

import (
	"context"
	"fmt"
	"testing"

	certv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	certclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLeavesARequestUnansweredOrSignsTheWrongOne(t *testing.T) {
	web, rogue, pending := newRequest("web"), newRequest("rogue", approved), newRequest("pending")
	rogue.Spec.Usages = []certv1.KeyUsage{certv1.UsageCertSign}
	informertest.Explore(t, func() informertest.Scenario {
		o := newCA("ca", newKey(), nil).options(t)
		return informertest.Scenario{
			Cluster: []informertest.Option{
				informertest.WithFiles("rbac.yaml"),
				informertest.WithObjects(web, rogue, pending),
			},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:csrsigner"
				return reconq.Run(ctx, cfg, "csrsigner", o.setup)
			},
			Steps: []informertest.Actor{func(ctx context.Context, cfg *rest.Config) error {
				_, err := certclient.NewForConfigOrDie(cfg).CertificateSigningRequests().UpdateApproval(ctx, "web", withConditions(web.DeepCopy(), approved), metav1.UpdateOptions{})
				return err
			}},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				list, err := certclient.NewForConfigOrDie(cfg).CertificateSigningRequests().List(ctx, metav1.ListOptions{})
				if err != nil {
					return err
				}
				for _, csr := range list.Items {
					if signed := len(csr.Status.Certificate) > 0; signed != (csr.Name == "web") || awaitsSigning(&csr) {
						return fmt.Errorf("%s: signed is %v, and the conditions are %v", csr.Name, signed, csr.Status.Conditions)
					}
				}
				return nil
			},
			Normalize: func(obj *unstructured.Unstructured) bool {
				unstructured.RemoveNestedField(obj.Object, "status", "certificate") // its serial number is random
				return true
			},
		}
	})
}
