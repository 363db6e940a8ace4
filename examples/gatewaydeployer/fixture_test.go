package main

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo/demotest"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

const deployed = "generation 1 is Applied; ServiceAccount; Deployment of proxy:1; Service on 80, 443"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type rig struct {
	*informertest.Cluster
	user
	t *testing.T
}

var manifests = informertest.WithFiles("crd.yaml", "rbac.yaml")

func newRig(t *testing.T, contents informertest.Option) rig {
	cluster := informertest.NewCluster(t, informertest.WithScheme(newScheme()), manifests, contents)
	return rig{cluster, must(newUser(cluster.Config())), t}
}

// test runs f on virtual time, on a cluster that has the CRD, the Gateway edge and the objects.
func test(t *testing.T, f func(rig), objects ...runtime.Object) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, informertest.WithObjects(objects...))
		must(0, r.create(t.Context()))
		r.TakeWrites()
		f(r)
	})
}

func (r rig) start() (stop func()) { return r.startShard("") }

// startShard runs the operator with only the rights of its rbac.yaml.
func (r rig) startShard(shard string) (stop func()) {
	o := options{shard: shard}
	return demotest.Run(r.Cluster, r.ConfigAs("reconq-examples", name), name, o.setup, informer.WithScheme(newScheme()))
}

// testDeployed is test, from the moment that the operator has deployed edge.
func testDeployed(t *testing.T, f func(rig)) {
	test(t, func(r rig) {
		r.start()
		r.expect(deployed)
		r.TakeWrites()
		f(r)
	})
}

func (r rig) expect(want string) {
	r.t.Helper()
	r.Settle()
	r.expectNow(want)
}

func (r rig) expectNow(want string) {
	r.t.Helper()
	if got := must(r.describe(r.t.Context())); got != want {
		r.t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (r rig) expectDeletes(want ...string) {
	r.t.Helper()
	got := slices.DeleteFunc(r.TakeWrites(), func(w string) bool { return !strings.HasPrefix(w, "delete") })
	if !slices.Equal(got, want) {
		r.t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func (r rig) gateway() *Gateway { return must(r.gateways.GetLive(r.t.Context(), edge)) }

func (r rig) condition(kind string) metav1.Condition {
	return *meta.FindStatusCondition(r.gateway().Status.Conditions, kind)
}

func (r rig) deployment() *appsv1.Deployment {
	return must(r.AppsV1().Deployments("shop").Get(r.t.Context(), "edge", metav1.GetOptions{}))
}

func (r rig) patchGateway(patch string) { must(0, r.patch(r.t.Context(), patch)) }

func (r rig) patchDeployment(patch string) {
	must(r.AppsV1().Deployments("shop").Patch(r.t.Context(), "edge", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (r rig) patchService(patch string) {
	must(r.CoreV1().Services("shop").Patch(r.t.Context(), "edge", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}
