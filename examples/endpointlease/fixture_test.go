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

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// The Service is the one that rbac.yaml names.
const namespace, name = "reconq-examples", "endpointlease"

const life = 15 * time.Second

func newService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

// newLease returns the Lease of a replica that the test plays.
func newLease(leaseName, holder string, renewed time.Time) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: leaseName, Labels: map[string]string{endpointOf: name}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: renewed}},
	}
}

func runReplica(ctx context.Context, cfg *rest.Config, ip, port string, period time.Duration, opts ...informer.ClientOption) error {
	o := options{period: period}
	if err := errors.Join(o.setService(namespace+"/"+name), o.setIP(ip), o.addPort(port)); err != nil {
		return err
	}
	return reconq.Run(ctx, cfg, name, o.setup, opts...)
}

// published returns the ports and addresses of the Endpoints and of the slice, such as ":80 192.0.2.1".
func published(ctx context.Context, kube kubernetes.Interface) (inEndpoints, inSlice string, err error) {
	e, endpointsErr := kube.CoreV1().Endpoints(namespace).Get(ctx, name, metav1.GetOptions{})
	s, sliceErr := kube.DiscoveryV1().EndpointSlices(namespace).Get(ctx, name, metav1.GetOptions{})
	if err := errors.Join(endpointsErr, sliceErr); err != nil {
		return "", "", err
	}
	if e.Labels[discoveryv1.LabelSkipMirror] != "true" || s.Labels[discoveryv1.LabelServiceName] != name {
		return "", "", fmt.Errorf("the labels are %v and %v", e.Labels, s.Labels)
	}
	for _, subset := range e.Subsets {
		inEndpoints += fmt.Sprint(":", subset.Ports[0].Port)
		for _, address := range subset.Addresses {
			inEndpoints += " " + address.IP
		}
	}
	for i, endpoint := range s.Endpoints {
		if i == 0 {
			inSlice = fmt.Sprint(":", *s.Ports[0].Port)
		}
		inSlice += " " + endpoint.Addresses[0]
	}
	return inEndpoints, inSlice, nil
}

// A rig is a cluster with the Service, on which replicas have only the rights in rbac.yaml.
type rig struct {
	*informertest.Cluster
	t    *testing.T
	kube kubernetes.Interface
}

func run(t *testing.T, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"), informertest.WithObjects(newService()))
		test(rig{cluster, t, kubernetes.NewForConfigOrDie(cluster.Config())})
	})
}

func (r rig) check(_ any, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// start gives a new replica a second. It stops cleanly if the cause is nil, and dies with queue.ErrAbort.
func (r rig) start(ip, port string) (stop func(cause error)) {
	logger := ktesting.NewLogger(r.t, ktesting.NewConfig(ktesting.Verbosity(0)))
	ctx, cancel := context.WithCancelCause(klog.NewContext(context.Background(), logger))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := runReplica(ctx, r.ConfigAs(namespace, name), ip, port, defaultPeriod); err != nil {
			r.t.Errorf("the replica on %s: %v", ip, err)
		}
	}()
	stop = func(cause error) {
		cancel(cause)
		<-ended
	}
	r.t.Cleanup(func() { stop(queue.ErrAbort) })
	time.Sleep(time.Second)
	return stop
}

// expect checks the Endpoints and the slice, once a retry after a conflict has had time.
func (r rig) expect(want string) {
	r.t.Helper()
	time.Sleep(time.Second / 2)
	inEndpoints, inSlice, err := published(r.t.Context(), r.kube)
	if err != nil || inEndpoints != want || inSlice != want {
		r.t.Fatalf("the Endpoints have %q and the slice %q, want %q: %v", inEndpoints, inSlice, want, err)
	}
}

// expectOnlyRenewals lets a minute pass, in which nothing but renewals may be written.
func (r rig) expectOnlyRenewals(replicas int) {
	r.t.Helper()
	r.TakeWrites()
	time.Sleep(time.Minute)
	synctest.Wait()
	writes := r.TakeWrites()
	if len(writes) != 6*replicas || slices.ContainsFunc(writes, func(w string) bool { return !strings.HasPrefix(w, "patch leases") }) {
		r.t.Errorf("the writes are %q, want %d renewals", writes, 6*replicas)
	}
}

func (r rig) plantLease(name, holder string, renewed time.Time) {
	r.t.Helper()
	r.check(r.kube.CoordinationV1().Leases(namespace).Create(r.t.Context(), newLease(name, holder, renewed), metav1.CreateOptions{}))
}
