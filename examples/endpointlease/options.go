package main

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const defaultPeriod = 10 * time.Second

type options struct {
	service types.NamespacedName
	ip      netip.Addr
	ports   []corev1.EndpointPort
	period  time.Duration
}

func (o *options) setService(text string) error {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return errors.New("want namespace/name, such as shop/web")
	}
	o.service = types.NamespacedName{Namespace: namespace, Name: name}
	return nil
}

func (o *options) setIP(text string) (err error) {
	o.ip, err = parseIP(text)
	return err
}

// parseIP refuses what the API server would: one such address would make every write fail.
func parseIP(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil || !ip.IsGlobalUnicast() || ip.Zone() != "" {
		return netip.Addr{}, errors.New("want an IP address that is not loopback, link-local, multicast or unspecified")
	}
	return ip.Unmap(), nil
}

func (o *options) addPort(text string) error {
	name, digits, isNamed := strings.Cut(text, "=")
	if !isNamed {
		name, digits = "", text
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	clashes := func(p corev1.EndpointPort) bool { return p.Name == name || p.Name == "" || name == "" }
	switch {
	case err != nil || number == 0:
		return errors.New("want [name=]number, with a number from 1 to 65535")
	case isNamed && len(validation.IsDNS1123Label(name)) > 0:
		return fmt.Errorf("the name: %s", validation.IsDNS1123Label(name)[0])
	case slices.ContainsFunc(o.ports, clashes):
		return errors.New("of several ports, each needs a name of its own")
	}
	o.ports = append(o.ports, corev1.EndpointPort{Name: name, Port: int32(number), Protocol: corev1.ProtocolTCP})
	return nil
}
