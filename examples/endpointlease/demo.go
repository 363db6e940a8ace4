package main

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	*o = options{period: defaultPeriod}
	d.Check(errors.Join(o.setService("default/web"), o.setIP("192.0.2.1"), o.addPort("8080")))
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	d.Must(d.Kube.CoreV1().Services("default").Create(ctx, service, metav1.CreateOptions{}))
	endpointSlices := d.Kube.DiscoveryV1().EndpointSlices("default")
	expect := func(want string) {
		d.Expect(ctx, "the Service has", want, func() (string, error) {
			s, err := endpointSlices.Get(ctx, "web", metav1.GetOptions{})
			var addresses []string
			for _, e := range s.Endpoints {
				addresses = append(addresses, e.Addresses...)
			}
			return fmt.Sprint(addresses), err
		})
	}

	d.Say("A replica starts on 192.0.2.1.")
	d.Start(ctx)
	expect("[192.0.2.1]")

	d.Say("Another takes a Lease for 192.0.2.2, with a life of 3 seconds.")
	d.Must(d.Kube.CoordinationV1().Leases("default").Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "web.192.0.2.2", Labels: map[string]string{endpointOf: "web"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("192.0.2.2"), LeaseDurationSeconds: new(int32(3))},
	}, metav1.CreateOptions{}))
	expect("[192.0.2.1 192.0.2.2]")

	d.Say("It dies, and never renews.")
	expect("[192.0.2.1]")

	if d.StaysUp {
		d.Say("The slice is deleted, and the server will fail to create it.")
		d.Fail(apiserver.Fault{Verb: "create", Resource: "endpointslices"})
		d.Check(endpointSlices.Delete(ctx, "web", metav1.DeleteOptions{}))
		return
	}
	d.Say("The first replica stops.")
	d.Stop()
	expect("[]")
}
