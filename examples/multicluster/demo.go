package main

import (
	"context"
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

func story(ctx context.Context, d *demo.Demo) {
	*namespace = metav1.NamespaceDefault
	d.Start(ctx)
	join(ctx, d, "east")
	join(ctx, d, "west")
}

// join starts another in-process server, which lasts as long as the demo, and gives it a Secret.
func join(ctx context.Context, d *demo.Demo, name string) {
	server, err := apiserver.New(apiserver.Options{})
	d.Check(err)
	proxy, err := proxyTo(server.Config())
	d.Check(err)
	port := httptest.NewServer(proxy) // A kubeconfig needs an address, so this listens on loopback.
	context.AfterFunc(ctx, func() {
		server.Close()
		port.Close()
	})
	kube := kubernetes.NewForConfigOrDie(server.Config())

	d.Say("%s: a cluster with the Namespace shop gets a Secret", name)
	d.Must(d.Kube.CoreV1().Secrets(*namespace).Create(ctx, newSecret(name, kubeconfigOf(port.URL, "")), metav1.CreateOptions{}))
	d.Check(createNamespace(ctx, kube, "shop"))
	d.Await(ctx, "shop is labelled in "+name, func() error { return checkLabel(ctx, kube, "shop") })
	d.Say("%s: shop now has the label %s", name, managedLabel)

	if d.StaysUp {
		d.Say("%s: the server will fail every write to the next Namespace", name)
		d.Must(server.Fail(apiserver.Fault{Verb: "patch", Resource: "namespaces", Name: "stuck"}))
		d.Check(createNamespace(ctx, kube, "stuck"))
	}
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
