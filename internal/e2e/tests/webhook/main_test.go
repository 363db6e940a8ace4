package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
)

// The arguments are the Service's address and its CA.
const (
	crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {replicas: {type: integer}}}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://%s/convert", caBundle: %s}}`

	validation = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    rules: [{apiGroups: [example.com], apiVersions: [v2], resources: [widgets], operations: [CREATE, UPDATE]}]
    clientConfig: {url: "https://%s/validate", caBundle: %s}`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A service passes connections to one replica, and drops them while it has none.
type service struct {
	net.Listener
	endpoint atomic.Pointer[string]
}

func newService(t *testing.T) *service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	s := &service{Listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.pass(conn)
		}
	}()
	return s
}

func (s *service) pass(in net.Conn) {
	defer in.Close()
	endpoint := s.endpoint.Load()
	if endpoint == nil {
		return
	}
	out, err := net.Dial("tcp", *endpoint)
	if err != nil {
		return
	}
	go func() {
		defer out.Close()
		_, _ = io.Copy(out, in) // Either side may hang up.
	}()
	_, _ = io.Copy(in, out)
}

// startReplica returns once the replica is ready, with the address of its webhooks.
func startReplica(t *testing.T, s *harness.Server, certs string) (*harness.Process, string) {
	binary := harness.BuildFolder(t, harness.Path(t, "internal", "e2e", "tests", "webhook"))
	free, err := net.Listen("tcp", "127.0.0.1:0") // controller-runtime cannot choose a port.
	must(t, err)
	must(t, free.Close())
	p := harness.Run(t, binary, "-kubeconfig", harness.Kubeconfig(t, s.Config()), "-leader-elect", "-leader-elect-namespace=default",
		"-listen=127.0.0.1:0", "-webhook-certs", certs, fmt.Sprint("-webhook-port=", free.Addr().(*net.TCPAddr).Port))
	p.AwaitPage("/readyz", "ok")
	return p, free.Addr().String()
}

func TestAControllerWhoseCachesNeedItsOwnWebhookStarts(t *testing.T) {
	harness.EachMode(t, func(t *testing.T, s *harness.Server) {
		dir, service := t.TempDir(), newService(t)
		harness.Exec(t, "openssl", "req", "-x509", "-nodes", "-subj", "/CN=widgets", "-addext", "subjectAltName=IP:127.0.0.1",
			"-newkey", "ed25519", "-out", filepath.Join(dir, "tls.crt"), "-keyout", filepath.Join(dir, "tls.key"))
		ca, err := os.ReadFile(filepath.Join(dir, "tls.crt"))
		must(t, err)
		apply := func(manifest string) {
			path := filepath.Join(dir, "manifest.yaml")
			must(t, os.WriteFile(path, fmt.Appendf(nil, manifest, service.Addr(), base64.StdEncoding.EncodeToString(ca)), 0o600))
			s.Kubectl(t, "apply", "-f", path)
		}
		client, err := informer.NewClient(s.Config(), informer.WithScheme(newScheme()))
		must(t, err)
		create := func(name string, size int) error {
			_, err := informer.NewWriter[*OldWidget](client).Create(t.Context(), &OldWidget{ObjectMeta: metav1.ObjectMeta{Name: name}, Size: size})
			return err
		}
		awaitLabel := func(name, want string) {
			s.Kubectl(t, "wait", "widgets.v1.example.com/"+name, "--for=jsonpath={.metadata.labels.replicas}="+want, "--timeout="+harness.Patience.String())
		}
		apply(crd)
		harness.Eventually(t, "a Widget is stored", func() error { return create("stored", 3) })
		apply(validation)

		leader, address := startReplica(t, s, dir)
		leader.AwaitPage("/metrics", `reconq_informer_synced{resource="widgets.example.com"} 0`)
		service.endpoint.Store(new(address))
		awaitLabel("stored", "3")

		standby, address := startReplica(t, s, dir)
		service.endpoint.Store(new(address))
		leader.Stop()
		harness.Eventually(t, "a new Widget is admitted", func() error { return create("odd", 5) })
		if err := create("even", 4); err == nil || !strings.Contains(err.Error(), "a quorum needs an odd number") {
			t.Errorf("a Widget with 4 replicas gives %v", err)
		}
		awaitLabel("odd", "5")
		standby.Stop()
	})
}
