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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// The Service is the one that rbac.yaml names.
const namespace, name = "reconq-examples", "endpointlease"

const life = lifeSeconds * time.Second

func newService() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

func runReplica(ctx context.Context, cfg *rest.Config, ip, port string) error {
	var o options
	if err := errors.Join(o.setService(namespace+"/"+name), o.setIP(ip), o.addPort(port)); err != nil {
		return err
	}
	return reconq.Run(ctx, cfg, name, o.setup)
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
	ctx, cancel := context.WithCancelCause(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := runReplica(ctx, r.ConfigAs(namespace, name), ip, port); err != nil {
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
	r.check(r.kube.CoordinationV1().Leases(namespace).Create(r.t.Context(), &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{endpointOf: "endpointlease"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder, RenewTime: &metav1.MicroTime{Time: renewed}},
	}, metav1.CreateOptions{}))
}

func TestReplicasJoinRestAndLeave(t *testing.T) {
	run(t, func(r rig) {
		stop2, stop1 := r.start("192.0.2.2", "80"), r.start("192.0.2.1", "80")
		r.expect(":80 192.0.2.1 192.0.2.2")
		r.expectOnlyRenewals(2)
		stop1(nil)
		r.expect(":80 192.0.2.2")
		stop2(nil)
		r.expect("")
	})
}

func TestReplicasThatStopTogetherLeaveNothing(t *testing.T) {
	run(t, func(r rig) {
		for _, stop := range []func(error){r.start("192.0.2.1", "80"), r.start("192.0.2.2", "80"), r.start("192.0.2.3", "80")} {
			go stop(nil)
		}
		time.Sleep(leaveTimeout)
		r.expect("")
	})
}

func TestADeadReplicaGoesWhenItsLifeIsOver(t *testing.T) {
	run(t, func(r rig) {
		r.start("192.0.2.1", "80")
		r.start("192.0.2.2", "80")(queue.ErrAbort)
		time.Sleep(life - 2*time.Second)
		r.expect(":80 192.0.2.1 192.0.2.2")
		time.Sleep(time.Second)
		r.expect(":80 192.0.2.1")
	})
}

func TestAnotherClockAndABadHolderDoNoHarm(t *testing.T) {
	run(t, func(r rig) {
		r.start("192.0.2.1", "80")
		r.plantLease("slow", "192.0.2.2", time.Now().Add(-time.Hour))
		r.plantLease("fast", "192.0.2.3", time.Now().Add(time.Hour))
		r.plantLease("bad", "127.0.0.1", time.Now())
		time.Sleep(life - time.Second)
		r.expect(":80 192.0.2.1 192.0.2.2 192.0.2.3")
		time.Sleep(time.Second)
		r.expect(":80 192.0.2.1")
	})
}

func TestALaggingWatchRemovesNoLiveReplica(t *testing.T) {
	run(t, func(r rig) {
		r.start("192.0.2.1", "80")
		r.start("192.0.2.2", "80")
		r.HoldWatches("leases")
		r.plantLease("unseen", "192.0.2.3", time.Now())
		time.Sleep(renewPeriod)
		r.expect(":80 192.0.2.1 192.0.2.2 192.0.2.3")
		r.TakeWrites()
		time.Sleep(time.Minute)
		for _, write := range r.TakeWrites() {
			if !strings.HasPrefix(write, "patch leases") && !strings.HasSuffix(write, ": 409") {
				r.t.Errorf("there was a %s", write)
			}
		}
	})
}

func TestAStaleLeaseGoesFirstAndNoEmptyListIsWritten(t *testing.T) {
	run(t, func(r rig) {
		r.start("192.0.2.1", "80")(queue.ErrAbort)
		r.Fail(informertest.Fault{Verb: "patch", Resource: "leases"})
		r.TakeWrites()
		r.start("192.0.2.1", "80")
		if first := r.TakeWrites()[0]; first != "delete leases reconq-examples/endpointlease.192.0.2.1" {
			r.t.Errorf("the first write is %q", first)
		}
		time.Sleep(time.Minute)
		r.expect(":80 192.0.2.1")
	})
}

func TestPortsAreSetOnlyAtAStartAndAStop(t *testing.T) {
	run(t, func(r rig) {
		stop := r.start("192.0.2.1", "80")
		r.start("192.0.2.2", "81")
		r.expect(":81 192.0.2.1 192.0.2.2")
		r.expectOnlyRenewals(2)
		stop(nil)
		r.expect(":80 192.0.2.2")
	})
}

func TestAChangeOfFamilyRecreatesTheSlice(t *testing.T) {
	run(t, func(r rig) {
		stop := r.start("192.0.2.1", "80")
		r.start("2001:DB8::", "80")
		if inEndpoints, inSlice, err := published(r.t.Context(), r.kube); inEndpoints != ":80 192.0.2.1 2001:db8::" || inSlice != ":80 192.0.2.1" {
			r.t.Errorf("the Endpoints have %q and the slice %q: %v", inEndpoints, inSlice, err)
		}
		stop(nil)
		r.expect(":80 2001:db8::")
		if writes := r.TakeWrites(); !slices.Contains(writes, "delete endpointslices reconq-examples/endpointlease") {
			r.t.Errorf("the writes are %q", writes)
		}
	})
}

func TestEditsAreRepairedAtOnce(t *testing.T) {
	run(t, func(r rig) {
		r.start("192.0.2.1", "80")
		r.check(r.kube.CoreV1().Endpoints(namespace).Patch(r.t.Context(), name, types.MergePatchType, []byte(`{"subsets":null,"metadata":{"labels":null}}`), metav1.PatchOptions{}))
		r.expect(":80 192.0.2.1")
		r.check(nil, r.kube.DiscoveryV1().EndpointSlices(namespace).Delete(r.t.Context(), name, metav1.DeleteOptions{}))
		r.expect(":80 192.0.2.1")
	})
}

func TestAServiceWithASelectorOrAMissingOneIsLeftAlone(t *testing.T) {
	run(t, func(r rig) {
		expectRefusal := func(want string) {
			if err := runReplica(r.t.Context(), r.ConfigAs(namespace, name), "192.0.2.2", "80"); !strings.Contains(fmt.Sprint(err), want) {
				r.t.Errorf("a start gives %v, want %q", err, want)
			}
		}
		stop, services := r.start("192.0.2.1", "80"), r.kube.CoreV1().Services(namespace)
		r.check(services.Patch(r.t.Context(), name, types.MergePatchType, []byte(`{"spec":{"selector":{"a":"b"}}}`), metav1.PatchOptions{}))
		expectRefusal("the Service reconq-examples/endpointlease has a selector")
		synctest.Wait()
		stop(nil)
		r.expect(":80 192.0.2.1")
		r.check(nil, services.Delete(r.t.Context(), name, metav1.DeleteOptions{}))
		expectRefusal("the Service reconq-examples/endpointlease does not exist")
	})
}

func TestBadFlagValuesAreRefused(t *testing.T) {
	var o options
	r := rig{t: t}
	r.check(nil, o.addPort("http=80"))
	for _, c := range []struct {
		set func(string) error
		bad []string
	}{
		{o.setService, []string{"web", "shop/", "shop/a,b", "a/b/c"}},
		{o.setIP, []string{"", "web", "127.0.0.1", "::", "fe80::1", "2001:db8::1%eth0", "192.0.2.1:80"}},
		{o.addPort, []string{"", "a=0", "a=65536", "A_B=81", "=81", "http=81", "81"}},
	} {
		for _, value := range c.bad {
			if c.set(value) == nil {
				t.Errorf("%q is accepted", value)
			}
		}
	}
}
