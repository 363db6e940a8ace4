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

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	*o = options{period: defaultPeriod}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	_, err := d.Kube.CoreV1().Services("default").Create(ctx, service, metav1.CreateOptions{})
	if err := errors.Join(err, o.setService("default/web"), o.setIP("192.0.2.1"), o.addPort("8080")); err != nil {
		return err
	}

	d.Say("A replica starts on 192.0.2.1.")
	if err := errors.Join(d.Start(ctx), awaitAddresses(ctx, d, "[192.0.2.1]")); err != nil {
		return err
	}

	d.Say("Another takes a Lease for 192.0.2.2, with a life of 3 seconds.")
	_, err = d.Kube.CoordinationV1().Leases("default").Create(ctx, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: "web.192.0.2.2", Labels: map[string]string{endpointOf: "web"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("192.0.2.2"), LeaseDurationSeconds: new(int32(3))},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if err := awaitAddresses(ctx, d, "[192.0.2.1 192.0.2.2]"); err != nil {
		return err
	}
	d.Say("It dies, and never renews.")
	if err := awaitAddresses(ctx, d, "[192.0.2.1]"); err != nil {
		return err
	}

	if !d.StaysUp {
		d.Say("The first replica stops.")
		d.Stop()
		return awaitAddresses(ctx, d, "[]")
	}
	d.Say("The slice is deleted, and the server will fail to create it.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "create", Resource: "endpointslices"}); err != nil {
		return err
	}
	return d.Kube.DiscoveryV1().EndpointSlices("default").Delete(ctx, "web", metav1.DeleteOptions{})
}

func awaitAddresses(ctx context.Context, d *demo.Demo, want string) error {
	return d.Await(ctx, "the Service has "+want, func() error {
		s, err := d.Kube.DiscoveryV1().EndpointSlices("default").Get(ctx, "web", metav1.GetOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, e := range s.Endpoints {
			got = append(got, e.Addresses...)
		}
		if fmt.Sprint(got) != want {
			return fmt.Errorf("it has %v", got)
		}
		d.Say("  the Service has %s", want)
		return nil
	})
}
