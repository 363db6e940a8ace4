package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer/informertest"
)

const mirrored = "IPv4 :80 192.0.2.1"

func simple() *endpoints { return newEndpoints(at("192.0.2.1", 80)) }

func TestALaggingWatchMakesNoDuplicate(t *testing.T) {
	run(t, newEndpoints("[]"), func(r *rig) {
		release := r.HoldWatches("endpointslices")
		for i := 1; i <= 3; i++ {
			r.setSubsets(at(fmt.Sprint("192.0.2.", i), 80))
			r.expect(fmt.Sprint("IPv4 :80 192.0.2.", i))
		}
		r.setSubsets(at("2001:db8::1", 80))
		r.expect("IPv6 :80 2001:db8::1")
		r.expectWrites("create", "patch", "patch", "create", "delete")
		release()
		r.expectWrites()
	})
}

func TestOnlyEligibleEndpointsAreMirrored(t *testing.T) {
	run(t, simple(), func(r *rig) {
		for _, c := range []struct {
			patch    func(string)
			do, undo string
		}{
			{r.patchService, `{"spec":{"selector":{"a":"b"}}}`, `{"spec":{"selector":null}}`},
			{r.patchEndpoints, `{"metadata":{"labels":{"` + discoveryv1.LabelSkipMirror + `":"true"}}}`, `{"metadata":{"labels":{"` + discoveryv1.LabelSkipMirror + `":"false"}}}`},
			{r.patchEndpoints, `{"metadata":{"annotations":{"` + leaderAnnotation + `":""}}}`, `{"metadata":{"annotations":null}}`},
		} {
			c.patch(c.do)
			r.expect()
			c.patch(c.undo)
			r.expect(mirrored)
		}
		services := r.kube.CoreV1().Services("default")
		r.check(nil, services.Delete(r.t.Context(), "db", metav1.DeleteOptions{}))
		r.expect()
		r.check(services.Create(r.t.Context(), newService(), metav1.CreateOptions{}))
		r.expect(mirrored)
		r.check(nil, r.kube.CoreV1().Endpoints("default").Delete(r.t.Context(), "db", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		r.expect()
	})
}

func TestANewPortIsOneUpdate(t *testing.T) {
	run(t, simple(), func(r *rig) {
		r.expectWrites("create")
		r.setSubsets(at("192.0.2.1", 81))
		r.expect("IPv4 :81 192.0.2.1")
		r.expectWrites("patch")
	})
}

func TestASliceThatWasRightAtTheStartIsNotWrittenButIsRepaired(t *testing.T) {
	source := newEndpoints(`[{addresses: [{ip: 192.0.2.1}, {ip: 192.0.2.2}], ports: [{name: a, port: 1}, {name: b, port: 2}]}]`)
	const want = "IPv4 a:1 b:2 192.0.2.1 192.0.2.2"
	run(t, source, func(r *rig) {
		s, client := r.expect(want)[0], r.kube.DiscoveryV1().EndpointSlices("default")
		r.stop()
		slices.Reverse(s.Endpoints)
		slices.Reverse(s.Ports)
		r.check(client.Update(r.t.Context(), s, metav1.UpdateOptions{}))
		r.TakeWrites()
		r.start()
		r.expectWrites()

		r.patchSlice(s.Name, `{"endpoints":[],"ports":[],"metadata":{"labels":{"a":"b"},"annotations":{"a":"b"}}}`)
		if s := r.expect(want)[0]; s.Labels["a"] != "" || len(s.Annotations) > 0 {
			r.t.Errorf("the slice keeps %v and %v", s.Labels, s.Annotations)
		}
		r.check(nil, client.Delete(r.t.Context(), s.Name, metav1.DeleteOptions{}))
		r.expect(want)
	})
}

func TestExtraSlicesGoAndOthersSlicesStay(t *testing.T) {
	extra, _ := slicesFor(simple())
	extra[0].OwnerReferences = nil
	a, b, foreign := extra[0].DeepCopy(), extra[0].DeepCopy(), extra[0].DeepCopy()
	a.Name, b.Name, foreign.Name = "a", "b", "foreign"
	foreign.Labels[discoveryv1.LabelManagedBy] = "endpointslicemirroring-controller.k8s.io"
	run(t, simple(), func(r *rig) {
		want := []string{"patch endpointslices default/a", "delete endpointslices default/b"}
		if got := r.TakeWrites(); !slices.Equal(got, want) {
			r.t.Errorf("the writes are %q, want %q", got, want)
		}
	}, a, b, foreign)
}

func TestRelabellingASliceRunsItsOldAndItsNewService(t *testing.T) {
	run(t, simple(), func(r *rig) {
		name := r.expect(mirrored)[0].Name
		r.patchSlice(name, `{"metadata":{"labels":{"`+discoveryv1.LabelServiceName+`":"absent"}}}`)
		name = r.expect(mirrored)[0].Name

		r.TakeWrites()
		r.patchSlice(name, `{"metadata":{"labels":{"`+discoveryv1.LabelManagedBy+`":"someone"}}}`)
		r.expect(mirrored)
		r.expectWrites("patch", "create") // The patch is the test's.
	})
}

func TestRecreatedEndpointsBecomeTheOwner(t *testing.T) {
	run(t, simple(), func(r *rig) {
		r.stop()
		client := r.kube.CoreV1().Endpoints("default")
		r.check(nil, client.Delete(r.t.Context(), "db", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		source, err := client.Create(r.t.Context(), simple(), metav1.CreateOptions{})
		r.check(nil, err)
		r.TakeWrites()
		r.start()
		r.expectWrites("patch")
		if s := r.expect(mirrored)[0]; !metav1.IsControlledBy(s, source) {
			r.t.Errorf("the owners are %v", s.OwnerReferences)
		}
	})
}

func TestEndpointsThatAreBeingDeletedGetNoNewSlice(t *testing.T) {
	source := simple()
	source.Finalizers = []string{"example.com/hold"}
	run(t, source, func(r *rig) {
		r.check(nil, r.kube.CoreV1().Endpoints("default").Delete(r.t.Context(), "db", metav1.DeleteOptions{}))
		name := r.expect(mirrored)[0].Name
		r.check(nil, r.kube.DiscoveryV1().EndpointSlices("default").Delete(r.t.Context(), name, metav1.DeleteOptions{}))
		r.expect()
	})
}

func TestAFailedCreateIsRetried15TimesUnlessTheNamespaceIsTerminating(t *testing.T) {
	terminating := apierrors.NewForbidden(discoveryv1.Resource("endpointslices"), "", errors.New("it is being terminated"))
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for creates, err := range map[int]error{1: terminating, 16: nil} {
		run(t, simple(), func(r *rig) {
			r.TakeWrites()
			r.Fail(informertest.Fault{Verb: "create", Resource: "endpointslices", Err: err})
			r.setSubsets(at("2001:db8::1", 80))
			time.Sleep(time.Hour)
			if got := strings.Count(fmt.Sprint(r.TakeWrites()), "create endpointslices"); got != creates {
				r.t.Errorf("it tried %d creates, want %d", got, creates)
			}
		})
	}
}

func TestSkippedAddressesGiveWarningsAndLaterChangesAreFollowed(t *testing.T) {
	source := crowded()
	run(t, source, func(r *rig) {
		time.Sleep(time.Second) // An Event's name is made from the time.
		source.Subsets[0].Addresses[0].IP = "2001:db8::b:1"
		source.Subsets[0].NotReadyAddresses = []corev1.EndpointAddress{{IP: "2001:db8::1"}, {IP: "nonsense"}}
		r.check(r.kube.CoreV1().Endpoints("default").Update(r.t.Context(), source, metav1.UpdateOptions{}))
		synctest.Wait()
		events, err := r.kube.EventsV1().Events("default").List(r.t.Context(), metav1.ListOptions{})
		r.check(nil, err)
		var got []string
		for _, e := range events.Items {
			got = append(got, e.Type+" "+e.Reason+" "+e.Regarding.Name)
		}
		slices.Sort(got)
		if want := []string{"Warning InvalidIPAddress db", "Warning TooManyAddressesToMirror db"}; !slices.Equal(slices.Compact(got), want) {
			r.t.Errorf("the Events are %q, want %q", got, want)
		}

		own, err := ownSlices(r.t.Context(), r.kube)
		r.check(nil, err)
		if len(own) != 1 || len(own[0].Endpoints) != maxAddresses || !strings.Contains(summarize(own)[0], "2001:db8::b:1") {
			r.t.Error("the one full slice lacks the new address")
		}
	})
}
