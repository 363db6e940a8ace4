package main

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestThereIsASliceForEachSetOfPortsAndFamily(t *testing.T) {
	for name, c := range map[string]struct {
		subsets string
		want    []string
		invalid int
	}{
		"no address": {subsets: `[{ports: [{port: 80}]}]`},
		"no port":    {subsets: `[{addresses: [{ip: 192.0.2.1}]}]`, want: []string{"IPv4 192.0.2.1"}},
		"subsets with the same ports": {
			subsets: `[{addresses: [{ip: 192.0.2.2}], ports: [{name: a, port: 1}, {name: b, port: 2}]},
				{addresses: [{ip: 192.0.2.1}], ports: [{name: b, port: 2}, {name: a, port: 1}]}]`,
			want: []string{"IPv4 a:1 b:2 192.0.2.1 192.0.2.2"},
		},
		"subsets with the same addresses": {
			subsets: `[{addresses: [{ip: 192.0.2.1}], ports: [{name: b, port: 2}]}, {addresses: [{ip: 192.0.2.1}], ports: [{name: a, port: 1}]}]`,
			want:    []string{"IPv4 a:1 b:2 192.0.2.1"},
		},
		"subsets that share one port": {
			subsets: `[{addresses: [{ip: 192.0.2.1}], ports: [{name: a, port: 1}, {name: b, port: 2}]}, {addresses: [{ip: 192.0.2.2}], ports: [{name: a, port: 1}]}]`,
			want:    []string{"IPv4 a:1 192.0.2.1 192.0.2.2", "IPv4 b:2 192.0.2.1"},
		},
		"two ports of one name": {
			subsets: `[{addresses: [{ip: 192.0.2.1}], ports: [{port: 1}]}, {addresses: [{ip: 192.0.2.1}], ports: [{port: 2}]}]`,
			want:    []string{"IPv4 :1 192.0.2.1", "IPv4 :2 192.0.2.1"},
		},
		"both families, in other spellings": {
			subsets: `[{addresses: [{ip: "2001:DB8:0::1"}, {ip: "::ffff:192.0.2.1"}, {ip: 192.000.002.001}], ports: [{port: 1}]}]`,
			want:    []string{"IPv4 :1 192.0.2.1", "IPv6 :1 2001:db8::1"},
		},
		"an address that is both ready and not": {
			subsets: `[{notReadyAddresses: [{ip: 192.0.2.1}], ports: [{port: 1}]}, {addresses: [{ip: 192.0.2.1}, {ip: 192.0.2.2}], ports: [{port: 1}]}]`,
			want:    []string{"IPv4 :1 192.0.2.2 !192.0.2.1"},
		},
		"two Pods on one IP": {
			subsets: `[{addresses: [{ip: 192.0.2.1, targetRef: {uid: a}}, {ip: 192.0.2.1, targetRef: {uid: b}}]}]`,
			want:    []string{"IPv4 192.0.2.1 192.0.2.1"},
		},
		"a bad IP": {subsets: `[{addresses: [{ip: db.example.com}, {ip: 192.0.2.1}]}]`, want: []string{"IPv4 192.0.2.1"}, invalid: 1},
	} {
		t.Run(name, func(t *testing.T) {
			wanted, skipped := slicesFor(newEndpoints(c.subsets))
			if diff := cmp.Diff(c.want, summarize(wanted)); diff != "" || skipped != (skips{invalid: c.invalid}) {
				t.Errorf("skipped %+v; slices (-want +got):\n%s", skipped, diff)
			}
		})
	}
}

func TestASliceKeepsTheDetailsOfItsSource(t *testing.T) {
	source := newEndpoints(`[{addresses: [{ip: 192.0.2.1, hostname: h, nodeName: node, targetRef: {kind: Pod, name: p}}],
		ports: [{name: dns, port: 53, protocol: UDP, appProtocol: dns}]}]`)
	source.UID = "uid"
	source.Labels = map[string]string{"team": "a", discoveryv1.LabelManagedBy: "other"}
	source.Annotations = map[string]string{"note": "b", corev1.EndpointsLastChangeTriggerTime: "now", corev1.LastAppliedConfigAnnotation: "{}"}
	want := []*slice{{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", GenerateName: "db-",
			Labels:      map[string]string{"team": "a", discoveryv1.LabelManagedBy: managedBy, discoveryv1.LabelServiceName: "db"},
			Annotations: map[string]string{"note": "b"},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Endpoints", Name: "db", UID: "uid", Controller: new(true), BlockOwnerDeletion: new(true)},
			},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("dns"), Port: new(int32(53)), Protocol: new(corev1.ProtocolUDP), AppProtocol: new("dns")}},
		Endpoints: []discoveryv1.Endpoint{{
			Addresses: []string{"192.0.2.1"}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
			Hostname: new("h"), NodeName: new("node"), TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: "p"},
		}},
	}}
	got, _ := slicesFor(source)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// crowded returns Endpoints with 999 ready addresses, and 3 that are not ready and sort before them.
func crowded() *endpoints {
	e := newEndpoints(`[{notReadyAddresses: [{ip: "2001:db8::1"}, {ip: "2001:db8::2"}, {ip: "2001:db8::3"}], ports: [{port: 80}]}]`)
	for i := range maxAddresses - 1 {
		e.Subsets[0].Addresses = append(e.Subsets[0].Addresses, corev1.EndpointAddress{IP: fmt.Sprintf("2001:db8::a:%d", i)})
	}
	return e
}

func TestReadyAddressesComeFirstUnderTheLimit(t *testing.T) {
	wanted, skipped := slicesFor(crowded())
	list := wanted[0].Endpoints
	if len(list) != maxAddresses || skipped.overLimit != 2 || !*list[998].Conditions.Ready || list[999].Addresses[0] != "2001:db8::1" {
		t.Errorf("kept %d addresses, ending in %v, and skipped %+v", len(list), list[998:], skipped)
	}
}
