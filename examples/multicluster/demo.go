package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func story(ctx context.Context, d *demo.Demo) error {
	*namespace = metav1.NamespaceDefault
	if err := d.Start(ctx); err != nil {
		return err
	}
	for _, name := range []string{"east", "west"} {
		if err := join(ctx, d, name); err != nil {
			return err
		}
	}
	return nil
}

// join starts another in-process server, which lasts as long as the demo, and gives it a Secret.
func join(ctx context.Context, d *demo.Demo, name string) error {
	server, err := apiserver.New(apiserver.Options{})
	if err != nil {
		return err
	}
	proxy, err := proxyTo(server.Config())
	if err != nil {
		return err
	}
	port := httptest.NewServer(proxy) // A kubeconfig needs an address, so this listens on loopback.
	context.AfterFunc(ctx, func() {
		server.Close()
		port.Close()
	})
	kube, err := kubernetes.NewForConfig(server.Config())
	if err != nil {
		return err
	}

	d.Say("%s: a cluster with the Namespace shop gets a Secret", name)
	_, secretErr := d.Kube.CoreV1().Secrets(*namespace).Create(ctx, newSecret(name, kubeconfigOf(port.URL, "")), metav1.CreateOptions{})
	if err := errors.Join(secretErr, createNamespace(ctx, kube, "shop")); err != nil {
		return err
	}
	if err := d.Await(ctx, "shop is labelled in "+name, func() error { return checkLabel(ctx, kube, "shop") }); err != nil {
		return err
	}
	d.Say("%s: shop now has the label %s", name, managedLabel)
	if !d.StaysUp {
		return nil
	}
	d.Say("%s: the server will fail every write to the next Namespace", name)
	_, err = server.Fail(apiserver.Fault{Verb: "patch", Resource: "namespaces", Name: "stuck"})
	return errors.Join(err, createNamespace(ctx, kube, "stuck"))
}

// proxyTo returns a handler that passes requests to an in-process server.
func proxyTo(cfg *rest.Config) (http.Handler, error) {
	target, err := url.Parse(cfg.Host)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.FlushInterval = cfg.Transport, -1
	return proxy, nil
}

// kubeconfigOf takes the user's fields in YAML.
func kubeconfigOf(server, user string) string {
	return fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q}}]
users: [{name: u, user: {%s}}]
`, server, user)
}

func newSecret(name, kubeconfig string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: *namespace, Name: name, Labels: map[string]string{clusterLabel: "true"}},
		Data:       map[string][]byte{"kubeconfig": []byte(kubeconfig)},
	}
}

func createNamespace(ctx context.Context, kube kubernetes.Interface, name string) error {
	_, err := kube.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

func checkLabel(ctx context.Context, kube kubernetes.Interface, name string) error {
	ns, err := kube.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err == nil && ns.Labels[managedLabel] != "true" {
		err = fmt.Errorf("its labels are %v", ns.Labels)
	}
	return err
}
