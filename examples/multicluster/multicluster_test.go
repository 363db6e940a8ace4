package main

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/examples/internal/demo/demotest"
	"github.com/reconq/reconq/informer/informertest"
)

// These tests are on real time, because a kubeconfig needs a server with an address.

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if err := wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("it never happened that %s", what)
	}
}

// A remote is another cluster, behind a TLS server on loopback that takes one token.
type remote struct {
	t           *testing.T
	server      *httptest.Server
	kube        kubernetes.Interface
	token       atomic.Value
	hangs       atomic.Bool
	connections atomic.Int64
}

func newRemote(t *testing.T) *remote {
	cfg := informertest.NewCluster(t).Config()
	r, proxy := &remote{t: t, kube: kubernetes.NewForConfigOrDie(cfg)}, must(proxyTo(cfg))
	r.token.Store("first")
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case r.hangs.Load():
			<-req.Context().Done()
		case req.Header.Get("Authorization") != fmt.Sprint("Bearer ", r.token.Load()):
			http.Error(w, "wrong token", http.StatusUnauthorized)
		default:
			req.Header.Del("Authorization")
			proxy.ServeHTTP(w, req)
		}
	}))
	r.server.EnableHTTP2 = true
	r.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		r.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	r.server.StartTLS()
	t.Cleanup(r.server.Close)
	return r
}

func (r *remote) kubeconfig() string {
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}))
	return strings.Replace(kubeconfigOf(r.server.URL, fmt.Sprint("token: ", r.token.Load())), "server:", "certificate-authority-data: "+ca+", server:", 1)
}

// expectServed checks that a new Namespace gets the label.
func (r *remote) expectServed(name string) {
	r.t.Helper()
	must(0, createNamespace(r.t.Context(), r.kube, name))
	eventually(r.t, name+" is labelled", func() bool { return checkLabel(r.t.Context(), r.kube, name) == nil })
}

func (r *remote) expectDisconnected() {
	r.t.Helper()
	eventually(r.t, "every connection is closed", func() bool { return r.connections.Load() == 0 })
}

// start runs the program with only its own rights. Call it after newRemote, so that it stops first.
func start(t *testing.T) (*informertest.Cluster, coreclient.SecretInterface) {
	cluster := informertest.NewCluster(t, informertest.WithFiles("rbac.yaml"))
	demotest.Run(cluster, cluster.ConfigAs("reconq-examples", "multicluster"), "multicluster", setup)
	return cluster, coreclient.NewForConfigOrDie(cluster.Config()).Secrets(*namespace)
}

func TestARotatedKubeconfigIsUsedAndARemovedClusterIsLeft(t *testing.T) {
	east, west := newRemote(t), newRemote(t)
	_, secrets := start(t)
	must(secrets.Create(t.Context(), newSecret("east", east.kubeconfig()), metav1.CreateOptions{}))
	must(secrets.Create(t.Context(), newSecret("west", west.kubeconfig()), metav1.CreateOptions{}))
	east.expectServed("before")

	east.token.Store("second")
	must(secrets.Update(t.Context(), newSecret("east", east.kubeconfig()), metav1.UpdateOptions{}))
	east.expectServed("after")

	must(0, secrets.Delete(t.Context(), "east", metav1.DeleteOptions{}))
	east.expectDisconnected()
	west.expectServed("still")
}

func TestAClusterThatHangsDelaysNoOtherAndCanBeRemoved(t *testing.T) {
	hung, healthy := newRemote(t), newRemote(t)
	hung.hangs.Store(true)
	_, secrets := start(t)
	must(secrets.Create(t.Context(), newSecret("hung", hung.kubeconfig()), metav1.CreateOptions{}))
	eventually(t, "the cluster that hangs is called", func() bool { return hung.connections.Load() > 0 })

	must(secrets.Create(t.Context(), newSecret("healthy", healthy.kubeconfig()), metav1.CreateOptions{}))
	healthy.expectServed("shop")
	must(0, secrets.Delete(t.Context(), "hung", metav1.DeleteOptions{}))
	hung.expectDisconnected()
}

func TestABrokenKubeconfigStopsItsClusterUntilItIsMended(t *testing.T) {
	east := newRemote(t)
	cluster, secrets := start(t)
	must(secrets.Create(t.Context(), newSecret("east", east.kubeconfig()), metav1.CreateOptions{}))
	east.expectServed("before")

	must(secrets.Update(t.Context(), newSecret("east", east.kubeconfig()+"}"), metav1.UpdateOptions{}))
	east.expectDisconnected()
	if failures := fmt.Sprint(cluster.SettleFailing()); !strings.Contains(failures, "is not YAML or JSON") {
		t.Errorf("the failures are %s", failures)
	}
	must(secrets.Update(t.Context(), newSecret("east", east.kubeconfig()), metav1.UpdateOptions{}))
	east.expectServed("after")
}

func TestAnUnsafeOrBrokenKubeconfigIsRefusedByNameAndNeverQuoted(t *testing.T) {
	server, file := newRemote(t).server.URL, filepath.Join(t.TempDir(), "hunter2")
	good := kubeconfigOf(server, "token: hunter2")
	for _, c := range []struct{ kubeconfig, want string }{
		{kubeconfigOf(server, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: "+file+"}"), "an exec plugin"},
		{kubeconfigOf(server, "auth-provider: {name: oidc}"), "an auth provider"},
		{kubeconfigOf(server, "tokenFile: "+file), "a file, in tokenFile"},
		{kubeconfigOf(server, "client-certificate: "+file), "client-certificate"},
		{kubeconfigOf(server, "client-key: "+file), "client-key"},
		{strings.Replace(good, "server:", "certificate-authority: "+file+", server:", 1), "a file, in certificate-authority"},
		{good + "extra: [&a hunter2" + strings.Repeat(", *a", 9) + "]", "aliases"},
		{"", "is missing"},
		{good + "\thunter2: x", "in v1: line 5"},
		{strings.Replace(good, "cluster: c,", "cluster: hunter2,", 1), "no cluster with a valid server"},
		{"hunter2", "is not YAML or JSON"},
		{kubeconfigOf(server, "token: !!int hunter2"), "is not YAML or JSON"},
		{strings.Replace(good, "current-context: c", "", 1), "current-context"},
		{strings.Replace(good, "current-context: c", "current-context: hunter2", 1), "current-context"},
	} {
		cfg, err := parseKubeconfig([]byte(c.kubeconfig))
		if text := fmt.Sprint(err); cfg != nil || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %v, want %q, for:\n%s", err, c.want, c.kubeconfig)
		}
	}
}

func TestAKubeconfigIsReadHoweverItWasSaved(t *testing.T) {
	server := newRemote(t).server.URL
	plain := kubeconfigOf(server, "token: é")
	for name, text := range map[string]string{
		"CRLF":   strings.ReplaceAll(plain, "\n", "\r\n"),
		"a BOM":  "\ufeff" + plain,
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)),
		"JSON":   string(must(yaml.YAMLToJSON([]byte(plain)))),
	} {
		if cfg, err := parseKubeconfig([]byte(text)); err != nil || cfg.Host != server || cfg.BearerToken != "é" {
			t.Errorf("with %s, got %v and %v", name, cfg, err)
		}
	}
}

// FuzzAnAcceptedKubeconfigNamesNoFileOrProgram only parses. It makes no client, and calls no address.
func FuzzAnAcceptedKubeconfigNamesNoFileOrProgram(f *testing.F) {
	for _, user := range []string{"token: t", "tokenFile: f", "client-key: f", "exec: {command: c}", "auth-provider: {name: n}", "<<: &a {token: t}, username: *a"} {
		f.Add(kubeconfigOf("https://cluster.invalid", user))
	}
	f.Fuzz(func(t *testing.T, text string) {
		cfg, err := parseKubeconfig([]byte(text))
		if err == nil && (cfg.ExecProvider != nil || cfg.AuthProvider != nil || cfg.BearerTokenFile+cfg.CertFile+cfg.KeyFile+cfg.CAFile != "") {
			t.Fatalf("got %v", cfg)
		}
	})
}
