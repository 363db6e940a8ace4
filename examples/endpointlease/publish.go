package main

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	netutils "k8s.io/utils/net"

	"github.com/reconq/reconq/informer"
)

const managedBy = "endpointlease.reconq.example.com"

type (
	endpoints = corev1.Endpoints //nolint:staticcheck // Old clients still read them.
	slice     = discoveryv1.EndpointSlice
)

// publish makes the Endpoints and the slice hold the leased IPs.
func (r *replica) publish(ctx context.Context, isStopping bool) error {
	service, err := r.getService()
	if err != nil {
		klog.FromContext(ctx).Error(err, "Leaving the endpoints alone")
		return nil
	}
	// The Endpoints and the slice are read before the Leases, and are written on condition of their versions, so
	// a stale list of IPs cannot overwrite a later write. A stale list can still be stored if the newer list
	// needed no write. The next event of a Lease then corrects it.
	liveEndpoints, err := r.endpoints.GetLive(ctx, r.service)
	if err != nil {
		return err
	}
	liveSlice, err := r.slices.GetLive(ctx, r.service)
	if err != nil {
		return err
	}
	ips, err := r.leasedIPs(ctx)
	if err != nil || len(ips) == 0 && !isStopping {
		return err // This replica's own Lease is missing, so an empty list would be untrue.
	}

	ports := r.ports
	if r.hasSetPorts && !isStopping && liveEndpoints != nil && len(liveEndpoints.Subsets) == 1 {
		ports = liveEndpoints.Subsets[0].Ports
	}
	if err := r.writeEndpoints(ctx, liveEndpoints, ips, ports); err != nil {
		return err
	}
	r.hasSetPorts = true
	return r.writeSlice(ctx, liveSlice, service, ips, ports)
}

func (r *replica) writeEndpoints(ctx context.Context, live *endpoints, ips []string, ports []corev1.EndpointPort) (err error) {
	fill := func(e *endpoints) {
		metav1.SetMetaDataLabel(&e.ObjectMeta, discoveryv1.LabelSkipMirror, "true")
		e.Subsets = nil
		if len(ips) > 0 {
			e.Subsets = []corev1.EndpointSubset{{Ports: ports}} //nolint:staticcheck // See endpoints.
		}
		for _, ip := range ips {
			e.Subsets[0].Addresses = append(e.Subsets[0].Addresses, corev1.EndpointAddress{IP: ip})
		}
	}
	if live != nil {
		_, err = r.endpoints.Modify(ctx, live, fill)
		return err
	}
	e := &endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: r.service.Namespace, Name: r.service.Name}}
	fill(e)
	_, err = r.endpoints.Create(ctx, e)
	return err
}

func (r *replica) writeSlice(ctx context.Context, live *slice, service *corev1.Service, ips []string, ports []corev1.EndpointPort) (err error) {
	family := discoveryv1.AddressTypeIPv4
	if len(ips) > 0 && !slices.ContainsFunc(ips, netutils.IsIPv4String) {
		family = discoveryv1.AddressTypeIPv6
	}
	fill := func(s *slice) {
		metav1.SetMetaDataLabel(&s.ObjectMeta, discoveryv1.LabelServiceName, service.Name)
		metav1.SetMetaDataLabel(&s.ObjectMeta, discoveryv1.LabelManagedBy, managedBy)
		s.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID}}
		s.AddressType, s.Endpoints, s.Ports = family, nil, nil
		for _, ip := range ips {
			if netutils.IsIPv6String(ip) == (family == discoveryv1.AddressTypeIPv6) {
				s.Endpoints = append(s.Endpoints, discoveryv1.Endpoint{Addresses: []string{ip}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}})
			}
		}
		for _, p := range ports {
			s.Ports = append(s.Ports, discoveryv1.EndpointPort{Name: &p.Name, Port: &p.Port, Protocol: &p.Protocol, AppProtocol: p.AppProtocol})
		}
	}
	if live != nil && live.AddressType == family {
		_, err = r.slices.Modify(ctx, live, fill)
		return err
	}
	if live != nil { // The family cannot be changed.
		if err := r.slices.Delete(ctx, live, informer.IfUnchanged()); err != nil {
			return err
		}
	}
	s := &slice{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name}}
	fill(s)
	_, err = r.slices.Create(ctx, s)
	return err
}
