package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

var db = metav1.ObjectMeta{Namespace: "default", Name: "db"}

func newService() *corev1.Service {
	return &corev1.Service{ObjectMeta: db, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
}

// newEndpoints returns the Endpoints db, with subsets that are given as YAML.
func newEndpoints(subsets string) *endpoints {
	e := &endpoints{ObjectMeta: db}
	if err := yaml.UnmarshalStrict([]byte(subsets), &e.Subsets); err != nil {
		panic(err)
	}
	return e
}

// at returns the subsets for one address and port, as JSON.
func at(ip string, port int) string {
	return fmt.Sprintf(`[{"addresses":[{"ip":%q}],"ports":[{"port":%d}]}]`, ip, port)
}

// summarize returns a sorted line for each slice, such as "IPv4 http:80 192.0.2.1 !192.0.2.2".
// The mark is for an address that is not ready.
func summarize(list []*slice) (lines []string) {
	for _, s := range list {
		words := []string{string(s.AddressType)}
		for _, p := range s.Ports {
			words = append(words, fmt.Sprintf("%s:%d", *p.Name, *p.Port))
		}
		for _, e := range s.Endpoints {
			words = append(words, map[bool]string{false: "!"}[*e.Conditions.Ready]+e.Addresses[0])
		}
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	return lines
}

func ownSlices(ctx context.Context, kube kubernetes.Interface) (own []*slice, err error) {
	list, err := kube.DiscoveryV1().EndpointSlices("").List(ctx, metav1.ListOptions{
		LabelSelector: discoveryv1.LabelServiceName + "," + discoveryv1.LabelManagedBy + "=" + managedBy,
	})
	for i := range list.Items {
		own = append(own, &list.Items[i])
	}
	return own, err
}

// A rig is a cluster with the Service db, and a mirror that has only the rights in rbac.yaml.
type rig struct {
	*informertest.Cluster
	t    *testing.T
	kube kubernetes.Interface
	stop func()
}

func run(t *testing.T, source *endpoints, test func(*rig), more ...runtime.Object) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(append(more, newService(), source)...))
		r := &rig{Cluster: cluster, t: t, kube: kubernetes.NewForConfigOrDie(cluster.Config())}
		r.start()
		test(r)
	})
}

func (r *rig) start() {
	r.stop = r.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, r.ConfigAs("reconq-examples", "endpointmirror"), "endpointmirror", setup)
	})
	r.Settle()
}

func (r *rig) check(_ any, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) patchEndpoints(patch string) {
	r.t.Helper()
	r.check(r.kube.CoreV1().Endpoints("default").Patch(r.t.Context(), "db", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (r *rig) patchService(patch string) {
	r.t.Helper()
	r.check(r.kube.CoreV1().Services("default").Patch(r.t.Context(), "db", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (r *rig) patchSlice(name, patch string) {
	r.t.Helper()
	r.check(r.kube.DiscoveryV1().EndpointSlices("default").Patch(r.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (r *rig) setSubsets(subsets string) { r.patchEndpoints(`{"subsets":` + subsets + `}`) }

// expect settles, and returns the mirror's slices if they are the wanted ones.
func (r *rig) expect(want ...string) []*slice {
	r.t.Helper()
	r.Settle()
	own, err := ownSlices(r.t.Context(), r.kube)
	r.check(nil, err)
	if diff := cmp.Diff(want, summarize(own)); diff != "" {
		r.t.Fatalf("slices (-want +got):\n%s", diff)
	}
	return own
}

// expectWrites settles, and checks the verbs of the writes to slices since the last call.
func (r *rig) expectWrites(want ...string) {
	r.t.Helper()
	r.Settle()
	var verbs []string
	for _, write := range r.TakeWrites() {
		if verb, rest, _ := strings.Cut(write, " "); strings.HasPrefix(rest, "endpointslices ") {
			verbs = append(verbs, verb)
		}
	}
	if !slices.Equal(verbs, want) {
		r.t.Errorf("the writes to slices are %v, want %v", verbs, want)
	}
}
