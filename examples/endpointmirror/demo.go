package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func story(ctx context.Context, d *demo.Demo) {
	core, name := d.Kube.CoreV1(), metav1.ObjectMeta{Name: "db"}
	setAddress := func(ip string) {
		patch := fmt.Appendf(nil, `{"subsets":[{"addresses":[{"ip":%q}],"ports":[{"port":5432}]}]}`, ip)
		d.Must(core.Endpoints("default").Patch(ctx, "db", types.MergePatchType, patch, metav1.PatchOptions{}))
	}
	expect := func(want string) {
		d.Expect(ctx, "the slices are", want, func() (string, error) {
			list, err := d.Kube.DiscoveryV1().EndpointSlices("default").List(ctx, metav1.ListOptions{})
			var all []string
			for _, s := range list.Items {
				all = append(all, fmt.Sprint(s.AddressType, " ", s.Endpoints[0].Addresses[0]))
			}
			return fmt.Sprint(all), err
		})
	}

	d.Say("The Service db has no selector, and its Endpoints have the address 192.0.2.1.")
	service := &corev1.Service{ObjectMeta: name, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 5432}}}}
	d.Must(core.Services("default").Create(ctx, service, metav1.CreateOptions{}))
	d.Must(core.Endpoints("default").Create(ctx, &endpoints{ObjectMeta: name}, metav1.CreateOptions{}))
	setAddress("192.0.2.1")
	d.Start(ctx)
	expect("[IPv4 192.0.2.1]")

	d.Say("From now on the watch on EndpointSlices delivers nothing.")
	d.Server.HoldWatches("endpointslices")
	for _, ip := range []string{"2001:db8::1", "2001:db8::2", "2001:db8::3"} {
		d.Say("The address becomes %s.", ip)
		setAddress(ip)
		expect("[IPv6 " + ip + "]")
	}

	if d.StaysUp {
		d.Say("The address changes again, and the server will fail every write of a slice.")
		d.Fail(apiserver.Fault{Verb: "patch", Resource: "endpointslices"})
		setAddress("2001:db8::4")
	}
}
