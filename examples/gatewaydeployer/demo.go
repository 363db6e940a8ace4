package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/apiserver"
)

//go:embed crd.yaml
var crdYAML []byte

func (o *options) story(ctx context.Context, d *demo.Demo) {
	o.shard = "" // The story's Gateway has no shard label.
	u, err := newUser(d.Config)
	d.Check(err)
	var crd unstructured.Unstructured
	d.Check(yaml.Unmarshal(crdYAML, &crd))
	d.Must(informer.NewWriter[*unstructured.Unstructured](u.client).Create(ctx, &crd))
	expect := func(want string) { d.Expect(ctx, "now:", want, func() (string, error) { return u.describe(ctx) }) }
	const up = "; ServiceAccount; Deployment of proxy:1; Service on 80, 443"
	d.Start(ctx)

	d.Say("The Gateway edge is created.")
	d.Check(u.create(ctx))
	expect("generation 1 is Applied" + up)

	d.Say("Its Pods start.")
	d.Check(u.rollOut(ctx))
	expect("generation 1 is Applied and Ready" + up)

	d.Say("Someone deletes its Service, which returns.")
	d.Check(u.CoreV1().Services(edge.Namespace).Delete(ctx, edge.Name, metav1.DeleteOptions{}))
	expect("generation 1 is Applied and Ready" + up)

	d.Say("Someone changes the Deployment's image, which is changed back.")
	d.Check(u.setImage(ctx, "rogue"))
	expect("generation 1 is Applied" + up)

	d.Say("The Gateway gets a new image, and gives up its ports.")
	d.Check(u.patch(ctx, `{"spec": {"image": "proxy:2", "ports": null}}`))
	expect("generation 2 is Applied; ServiceAccount; Deployment of proxy:2")

	d.Say("The Gateway is deleted.")
	d.Check(u.gateways.Delete(ctx, newGateway()))
	expect("nothing")

	if d.StaysUp {
		d.Say("The Gateway is created again, but the server will refuse its Service.")
		d.Fail(apiserver.Fault{Verb: "patch", Resource: "services"})
		d.Check(u.create(ctx))
	}
}

var edge = types.NamespacedName{Namespace: "shop", Name: "edge"}

func newGateway() *Gateway {
	return &Gateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: edge.Namespace, Name: edge.Name},
		Spec:       GatewaySpec{Image: "proxy:1", Replicas: new(int32(2)), Ports: []int32{80, 443}},
	}
}

// A user works on the Gateway edge and its objects.
type user struct {
	kubernetes.Interface
	client   *informer.Client
	gateways *informer.Writer[*Gateway]
}

func newUser(cfg *rest.Config) (user, error) {
	kube, err1 := kubernetes.NewForConfig(cfg)
	client, err2 := informer.NewClient(cfg, informer.WithScheme(newScheme()))
	if err := errors.Join(err1, err2); err != nil {
		return user{}, err
	}
	return user{kube, client, informer.NewWriter[*Gateway](client)}, nil
}

func (u user) create(ctx context.Context) error {
	_, err := u.gateways.Create(ctx, newGateway())
	return err
}

func (u user) patch(ctx context.Context, patch string) error {
	_, err := u.gateways.Patch(ctx, newGateway(), types.MergePatchType, []byte(patch))
	return err
}

func (u user) setImage(ctx context.Context, image string) error {
	deployments := u.AppsV1().Deployments(edge.Namespace)
	deployment, err := deployments.Get(ctx, edge.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	deployment.Spec.Template.Spec.Containers[0].Image = image
	_, err = deployments.Update(ctx, deployment, metav1.UpdateOptions{})
	return err
}

// rollOut plays the Deployment's controller.
func (u user) rollOut(ctx context.Context) error {
	deployments := u.AppsV1().Deployments(edge.Namespace)
	deployment, err := deployments.Get(ctx, edge.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	s, n := &deployment.Status, *deployment.Spec.Replicas
	s.ObservedGeneration, s.Replicas, s.UpdatedReplicas, s.AvailableReplicas = deployment.Generation, n, n, n
	_, err = deployments.UpdateStatus(ctx, deployment, metav1.UpdateOptions{})
	return err
}

// describe sums up the Gateway and the objects of its name in a line.
func (u user) describe(ctx context.Context) (string, error) {
	var parts []string
	gw, err := u.gateways.GetLive(ctx, edge)
	if gw != nil {
		state := "is not Applied"
		if meta.IsStatusConditionTrue(gw.Status.Conditions, applied) {
			state = "is Applied"
		}
		if meta.IsStatusConditionTrue(gw.Status.Conditions, ready) {
			state += " and Ready"
		}
		parts = append(parts, fmt.Sprintf("generation %d %s", gw.Status.ObservedGeneration, state))
	}
	found := func(getErr error) bool {
		if !apierrors.IsNotFound(getErr) {
			err = errors.Join(err, getErr)
		}
		return getErr == nil
	}
	if _, err := u.CoreV1().ServiceAccounts(edge.Namespace).Get(ctx, edge.Name, metav1.GetOptions{}); found(err) {
		parts = append(parts, "ServiceAccount")
	}
	if deployment, err := u.AppsV1().Deployments(edge.Namespace).Get(ctx, edge.Name, metav1.GetOptions{}); found(err) {
		parts = append(parts, "Deployment of "+deployment.Spec.Template.Spec.Containers[0].Image)
	}
	if service, err := u.CoreV1().Services(edge.Namespace).Get(ctx, edge.Name, metav1.GetOptions{}); found(err) {
		var ports []string
		for _, p := range service.Spec.Ports {
			ports = append(ports, fmt.Sprint(p.Port))
		}
		parts = append(parts, "Service on "+strings.Join(ports, ", "))
	}
	if len(parts) == 0 {
		return "nothing", err
	}
	return strings.Join(parts, "; "), err
}
