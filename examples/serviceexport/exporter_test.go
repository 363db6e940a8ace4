package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var alpha, beta = exportResource("v1alpha1"), exportResource("v1beta1")

type rig struct {
	*informertest.Cluster
	t        *testing.T
	user     dynamic.Interface
	services coreclient.ServiceInterface // in shop
	exports  dynamic.ResourceInterface   // in shop
}

// test runs f on virtual time, on a cluster that has shop/web, the objects and no CRD.
func test(t *testing.T, f func(rig), objects ...runtime.Object) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(append(objects, newService("shop", "web"))...))
		user := dynamic.NewForConfigOrDie(cluster.Config())
		f(rig{cluster, t, user, coreclient.NewForConfigOrDie(cluster.Config()).Services("shop"), user.Resource(beta).Namespace("shop")})
	})
}

func (r rig) start() {
	o := options{excludeNamespaces: "kube-system, private"}
	r.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, r.ConfigAs("reconq-examples", "serviceexport"), "serviceexport", o.setup)
	})
}

func (r rig) install() { must(0, installCRD(r.t.Context(), r.user)) }

func (r rig) exclude(value string) {
	web := newService("shop", "web")
	web.Labels = map[string]string{excludeLabel: value}
	must(r.services.Update(r.t.Context(), web, metav1.UpdateOptions{}))
}

func (r rig) expectExports(want ...string) {
	r.t.Helper()
	r.Settle()
	var got []string
	for _, export := range must(r.user.Resource(beta).List(r.t.Context(), metav1.ListOptions{})).Items {
		got = append(got, export.GetNamespace()+"/"+export.GetName())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("exports (-want +got):\n%s", diff)
	}
}

func TestExistingServicesAreExportedEachTimeTheCRDArrives(t *testing.T) {
	test(t, func(r rig) {
		r.start()
		for range 3 {
			r.Settle() // which would fail if a key were retrying
			r.install()
			time.Sleep(10 * time.Second)
			r.expectExports("shop/db", "shop/web")
			must(0, r.user.Resource(crdResource).Delete(r.t.Context(), beta.GroupResource().String(), metav1.DeleteOptions{}))
		}
	}, newService("shop", "db"))
}

func TestEitherVersionAloneIsEnoughAndMayGiveWayToTheOther(t *testing.T) {
	for _, order := range [][]schema.GroupVersionResource{{alpha, beta}, {beta, alpha}} {
		test(t, func(r rig) {
			serveOnly := func(resource schema.GroupVersionResource) {
				patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/versions/0/served", "value": %t},
					{"op": "replace", "path": "/spec/versions/1/served", "value": %t}]`, resource == alpha, resource == beta)
				must(r.user.Resource(crdResource).Patch(r.t.Context(), beta.GroupResource().String(), types.JSONPatchType, patch, metav1.PatchOptions{}))
			}
			r.install()
			serveOnly(order[0])
			r.start()
			for _, resource := range order {
				serveOnly(resource)
				time.Sleep(time.Minute)
				for _, excluded := range []bool{false, true} {
					r.exclude(fmt.Sprint(excluded))
					r.Settle()
					if exports := must(r.user.Resource(resource).List(r.t.Context(), metav1.ListOptions{})).Items; (len(exports) == 0) != excluded {
						r.t.Errorf("%s: excluded is %v, and there are %d exports", resource.Version, excluded, len(exports))
					}
				}
			}
		})
	}
}

func TestADeletedExportReturns(t *testing.T) {
	test(t, func(r rig) {
		r.install()
		r.start()
		r.expectExports("shop/web")
		must(0, r.exports.Delete(r.t.Context(), "web", metav1.DeleteOptions{}))
		r.expectExports("shop/web")
	})
}

func TestAnExportGoesWithItsService(t *testing.T) {
	test(t, func(r rig) {
		r.install()
		r.start()
		r.expectExports("shop/web")
		must(0, r.services.Delete(r.t.Context(), "web", metav1.DeleteOptions{}))
		r.expectExports()
	})
}

func TestOneMissingNamespaceStopsNothingElse(t *testing.T) {
	terminating := apierrors.NewForbidden(beta.GroupResource(), "a", errors.New("the namespace is being terminated"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	test(t, func(r rig) {
		r.install()
		r.Fail(informertest.Fault{Namespace: "gone", Err: apierrors.NewNotFound(corev1.Resource("namespaces"), "gone")})
		r.Fail(informertest.Fault{Namespace: "going", Err: terminating})
		r.Fail(informertest.Fault{Namespace: "flaky", Times: 3})
		r.start()
		r.expectExports("flaky/a", "shop/web")
	}, newService("flaky", "a"), newService("going", "a"), newService("gone", "a"))
}

func TestExcludedServicesAreNotExported(t *testing.T) {
	alias, leaving := newService("shop", "alias"), newService("shop", "leaving")
	alias.Spec.Type = corev1.ServiceTypeExternalName
	leaving.DeletionTimestamp, leaving.Finalizers = new(metav1.Now()), []string{"example.com/hold"}
	test(t, func(r rig) {
		r.install()
		r.start()
		r.expectExports("shop/kubernetes", "shop/web")
	}, alias, leaving, newService("kube-system", "dns"), newService("private", "a"), newService("default", "kubernetes"), newService("shop", "kubernetes"))
}

func TestAnExportFollowsTheExclusionLabel(t *testing.T) {
	test(t, func(r rig) {
		r.install()
		r.start()
		r.expectExports("shop/web")
		r.exclude("true")
		r.expectExports()
		r.exclude("false")
		r.expectExports("shop/web")
	})
}

func TestSomeoneElsesExportIsNeverTouched(t *testing.T) {
	test(t, func(r rig) {
		r.install()
		must(r.exports.Create(r.t.Context(), newExport(beta.Version, "shop", "web"), metav1.CreateOptions{}))
		r.TakeWrites()
		r.start()
		r.Settle()
		r.exclude("true")
		r.expectExports("shop/web")
		if writes := r.TakeWrites(); !slices.Equal(writes, []string{"update services shop/web"}) {
			r.t.Errorf("writes: %q", writes)
		}
	})
}

func TestABadNamespaceNameIsRefused(t *testing.T) {
	o := options{excludeNamespaces: "shop,kube-*"}
	if err := o.setup(nil); err == nil || !strings.Contains(err.Error(), `"kube-*"`) {
		t.Errorf("got %v", err)
	}
}
