package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
)

// applyService first replaces a list of ports that is not the Gateway's. Apply alone
// cannot: it merges ports by number, so it would keep one whose number was edited,
// add the right one beside it, and be refused for ever because they share a name.
func (d *deployer) applyService(ctx context.Context, gw *Gateway) error {
	service, err := d.services.owned(ctx, gw)
	if err != nil {
		return err
	}
	stray := func(p corev1.ServicePort) bool {
		return p.Protocol != corev1.ProtocolTCP || !slices.Contains(gw.Spec.Ports, p.Port)
	}
	if service != nil && slices.ContainsFunc(service.Spec.Ports, stray) {
		if _, err := d.services.Modify(ctx, service, func(s *corev1.Service) { s.Spec.Ports = portsFor(gw) }); err != nil {
			return err
		}
	}
	_, err = apply(ctx, d.services, gw, serviceFor(gw))
	return err
}

func serviceFor(gw *Gateway) *corev1ac.ServiceApplyConfiguration {
	spec := corev1ac.ServiceSpec().WithType(cmp.Or(gw.Spec.ServiceType, corev1.ServiceTypeClusterIP)).WithSelector(labelsFor(gw))
	for _, p := range portsFor(gw) {
		spec.WithPorts(corev1ac.ServicePort().WithName(p.Name).WithProtocol(p.Protocol).WithPort(p.Port).WithTargetPort(p.TargetPort))
	}
	return corev1ac.Service(gw.Name, gw.Namespace).WithLabels(labelsFor(gw)).WithOwnerReferences(ownerFor(gw)).WithSpec(spec)
}

func portsFor(gw *Gateway) (ports []corev1.ServicePort) {
	for _, n := range gw.Spec.Ports {
		ports = append(ports, corev1.ServicePort{Name: fmt.Sprint("tcp-", n), Protocol: corev1.ProtocolTCP, Port: n, TargetPort: intstr.FromInt32(n)})
	}
	return ports
}
