package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func story(ctx context.Context, d *demo.Demo) error {
	core, name := d.Kube.CoreV1(), metav1.ObjectMeta{Name: "db"}
	setAddress := func(ip string) error {
		patch := fmt.Appendf(nil, `{"subsets":[{"addresses":[{"ip":%q}],"ports":[{"port":5432}]}]}`, ip)
		_, err := core.Endpoints("default").Patch(ctx, "db", types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
	service := &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}}}
	_, serviceErr := core.Services("default").Create(ctx, service, metav1.CreateOptions{})
	_, endpointsErr := core.Endpoints("default").Create(ctx, &endpoints{ObjectMeta: name}, metav1.CreateOptions{})
	if err := errors.Join(serviceErr, endpointsErr, setAddress("192.0.2.1"), d.Start(ctx)); err != nil {
		return err
	}
	d.Say("The Service db has no selector, and its Endpoints have the address 192.0.2.1.")
	if err := awaitSlices(ctx, d, "IPv4 192.0.2.1"); err != nil {
		return err
	}

	d.Say("From now on the watch on EndpointSlices delivers nothing.")
	d.Server.HoldWatches("endpointslices")
	for _, ip := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3"} {
		d.Say("The address becomes %s.", ip)
		if err := setAddress(ip); err != nil {
			return err
		}
		if err := awaitSlices(ctx, d, "IPv6 "+ip); err != nil {
			return err
		}
	}
	if !d.StaysUp {
		return nil
	}

	d.Say("The address changes again, and the server will fail every write of a slice.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "patch", Resource: "endpointslices"}); err != nil {
		return err
	}
	return setAddress("2001:db8::4")
}

// awaitSlices waits until there is one slice, with the wanted family and address.
func awaitSlices(ctx context.Context, d *demo.Demo, want string) error {
	return d.Await(ctx, "the only slice has "+want, func() error {
		list, err := d.Kube.DiscoveryV1().EndpointSlices("default").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, s := range list.Items {
			got = append(got, string(s.AddressType), s.Endpoints[0].Addresses[0])
		}
		if strings.Join(got, " ") != want {
			return fmt.Errorf("the slices have %v", got)
		}
		d.Say("  the only slice, %s, has %s", list.Items[0].Name, want)
		return nil
	})
}
