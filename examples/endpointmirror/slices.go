package main

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	netutils "k8s.io/utils/net"
)

// maxAddresses is how many addresses of a subset are mirrored. A slice can hold no more.
const maxAddresses = 1000

// skips counts the addresses that are not mirrored.
type skips struct{ invalid, overLimit int }

// slicesFor returns a slice for each set of ports and IP family that has an address.
func slicesFor(source *endpoints) (wanted []*slice, skipped skips) {
	subsets, invalid := repack(source)
	skipped.invalid = invalid
	for _, s := range subsets {
		kept := min(len(s.endpoints), maxAddresses)
		skipped.overLimit += len(s.endpoints) - kept
		byFamily := map[discoveryv1.AddressType]*slice{}
		for _, e := range s.endpoints[:kept] {
			family := discoveryv1.AddressTypeIPv4
			if netutils.IsIPv6String(e.Addresses[0]) {
				family = discoveryv1.AddressTypeIPv6
			}
			if byFamily[family] == nil {
				byFamily[family] = &slice{ObjectMeta: metadataFor(source), AddressType: family, Ports: s.ports}
				wanted = append(wanted, byFamily[family])
			}
			byFamily[family].Endpoints = append(byFamily[family].Endpoints, e)
		}
	}
	return wanted, skipped
}

func metadataFor(source *endpoints) metav1.ObjectMeta {
	annotations := maps.Clone(source.Annotations)
	delete(annotations, corev1.EndpointsLastChangeTriggerTime)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return metav1.ObjectMeta{
		Namespace:       source.Namespace,
		GenerateName:    source.Name + "-",
		Labels:          labels.Merge(source.Labels, labels.Set{discoveryv1.LabelServiceName: source.Name, discoveryv1.LabelManagedBy: managedBy}),
		Annotations:     annotations,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(source, corev1.SchemeGroupVersion.WithKind("Endpoints"))},
	}
}
