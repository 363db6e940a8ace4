package main

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"
)

// A subset is a set of ports, with the endpoints that serve them all. The ready endpoints come first.
type subset struct {
	ports     []discoveryv1.EndpointPort
	endpoints []discoveryv1.Endpoint
}

// A port is a comparable EndpointPort. The zero port stands for a subset that has none.
type port struct {
	name, appProtocol string
	protocol          corev1.Protocol
	number            int32
}

// A backend is what makes an address distinct: two Pods can have one IP.
type backend struct {
	ip  string
	uid types.UID
}

// repack returns the same subsets however the source groups and orders its addresses:
// each port is in one subset, with the other ports that have the same endpoints.
// It also counts the addresses that are not IPs.
func repack(source *endpoints) (subsets []*subset, invalid int) {
	byPort, invalid := endpointsByPort(source)
	byEndpoints := map[string]*subset{}
	for _, p := range slices.SortedFunc(maps.Keys(byPort), comparePorts) {
		list := slices.SortedFunc(maps.Values(byPort[p]), compareEndpoints)
		if p == (port{}) {
			subsets = append(subsets, &subset{endpoints: list})
			continue
		}
		key := unordered(list)
		s := byEndpoints[key]
		// A slice cannot have two ports of one name. Such ports are next to each other in this order.
		if s == nil || *s.ports[len(s.ports)-1].Name == p.name {
			s = &subset{endpoints: list}
			subsets, byEndpoints[key] = append(subsets, s), s
		}
		s.ports = append(s.ports, discoveryv1.EndpointPort{
			Name: &p.name, Port: &p.number, Protocol: &p.protocol, AppProtocol: nilIfEmpty(p.appProtocol),
		})
	}
	return subsets, invalid
}

func endpointsByPort(source *endpoints) (byPort map[port]map[backend]discoveryv1.Endpoint, invalid int) {
	byPort = map[port]map[backend]discoveryv1.Endpoint{}
	bad := sets.New[string]()
	for _, s := range source.Subsets {
		ports := portsOf(s.Ports)
		for i, address := range slices.Concat(s.Addresses, s.NotReadyAddresses) {
			ip := netutils.ParseIPSloppy(address.IP) // The API server has allowed leading zeros.
			if ip == nil {
				bad.Insert(address.IP)
				continue
			}
			e := discoveryv1.Endpoint{
				Addresses:  []string{ip.String()},
				Conditions: discoveryv1.EndpointConditions{Ready: new(i < len(s.Addresses))},
				TargetRef:  address.TargetRef, NodeName: address.NodeName, Hostname: nilIfEmpty(address.Hostname),
			}
			for _, p := range ports {
				if byPort[p] == nil {
					byPort[p] = map[backend]discoveryv1.Endpoint{}
				}
				// An address that is listed both ways is not ready.
				if _, isListed := byPort[p][backendOf(e)]; !isListed || !*e.Conditions.Ready {
					byPort[p][backendOf(e)] = e
				}
			}
		}
	}
	return byPort, bad.Len()
}

func portsOf(list []corev1.EndpointPort) (ports []port) {
	if len(list) == 0 {
		return []port{{}}
	}
	for _, p := range list {
		ports = append(ports, port{p.Name, ptr.Deref(p.AppProtocol, ""), cmp.Or(p.Protocol, corev1.ProtocolTCP), p.Port})
	}
	return ports
}

func backendOf(e discoveryv1.Endpoint) backend {
	return backend{e.Addresses[0], ptr.Deref(e.TargetRef, corev1.ObjectReference{}).UID}
}

func comparePorts(a, b port) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.number, b.number),
		cmp.Compare(a.protocol, b.protocol), cmp.Compare(a.appProtocol, b.appProtocol))
}

func compareEndpoints(a, b discoveryv1.Endpoint) int {
	switch x, y := backendOf(a), backendOf(b); {
	case *a.Conditions.Ready == *b.Conditions.Ready:
		return cmp.Or(cmp.Compare(x.ip, y.ip), cmp.Compare(x.uid, y.uid))
	case *a.Conditions.Ready:
		return -1
	default:
		return 1
	}
}

func nilIfEmpty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
