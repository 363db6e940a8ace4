package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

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
		time.Sleep(defaultPeriod)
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
			if err := runReplica(r.t.Context(), r.ConfigAs(namespace, name), "192.0.2.2", "80", defaultPeriod); !strings.Contains(fmt.Sprint(err), want) {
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

func TestAShadowReportsOnlyWhatItWouldPublish(t *testing.T) {
	run(t, func(r rig) {
		r.start("192.0.2.1", "80")
		for _, c := range []struct{ ip, port, want string }{
			{"192.0.2.1", "80", "[]"},
			{"192.0.2.2", "80", "[]"},
			{"192.0.2.2", "81", "[endpoints endpointslices.discovery.k8s.io]"},
		} {
			var changed []string
			ctx, cancel := context.WithCancel(r.t.Context())
			time.AfterFunc(time.Second, cancel)
			r.check(nil, runReplica(ctx, r.ConfigAs(namespace, name), c.ip, c.port, defaultPeriod,
				informer.WithShadow(func(c informer.Change) { changed = append(changed, c.Resource) })))
			if fmt.Sprint(changed) != c.want {
				r.t.Errorf("a shadow on %s:%s would change %v, want %s", c.ip, c.port, changed, c.want)
			}
		}
	})
}

func TestBadFlagValuesAreRefused(t *testing.T) {
	var o options
	if err := o.addPort("http=80"); err != nil {
		t.Fatal(err)
	}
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
