package examples

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const signerName = "example.com/reconq"

// A pki is a user with openssl and kubectl, and a folder for their files.
type pki struct {
	t   *testing.T
	s   *harness.Server
	dir string
}

// newPKI makes a CA that lasts two days.
func newPKI(t *testing.T, s *harness.Server, newkey ...string) pki {
	p := pki{t, s, t.TempDir()}
	p.openssl(append([]string{"req", "-x509", "-nodes", "-days", "2", "-subj", "/CN=ca", "-keyout", p.path("ca.key"), "-out", p.path("ca.crt"), "-newkey"}, newkey...)...)
	return p
}

func (p pki) path(name string) string { return filepath.Join(p.dir, name) }

func (p pki) flags() []string {
	return []string{"-ca-cert", p.path("ca.crt"), "-ca-key", p.path("ca.key")}
}

func (p pki) openssl(args ...string) string {
	p.t.Helper()
	return harness.Exec(p.t, "openssl", args...)
}

func (p pki) write(name string, data []byte) string {
	p.t.Helper()
	if err := os.WriteFile(p.path(name), data, 0o600); err != nil {
		p.t.Fatal(err)
	}
	return p.path(name)
}

// submit creates a request for name.test. spec is more YAML for its spec.
func (p pki) submit(name, signer, spec string, newkey ...string) {
	p.t.Helper()
	request := p.openssl(append([]string{"req", "-new", "-nodes", "-subj", "/O=shop/CN=" + name,
		"-addext", "subjectAltName=DNS:" + name + ".test", "-addext", "basicConstraints=CA:TRUE",
		"-keyout", p.path(name + ".key"), "-newkey"}, newkey...)...)
	p.s.Kubectl(p.t, "create", "-f", p.write(name+".yaml", fmt.Appendf(nil, `
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: %s}
spec: {signerName: %s, request: %s, %s}`, name, signer, base64.StdEncoding.EncodeToString([]byte(request)), spec)))
}

func (p pki) field(name, path string) string {
	p.t.Helper()
	return p.s.Kubectl(p.t, "get", "csr", name, "-o", "jsonpath={"+path+"}")
}

func (p pki) await(name, path string) (value string) {
	p.t.Helper()
	harness.Eventually(p.t, name+" has "+path, func() error {
		if value = p.field(name, path); value == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	return value
}

// verify waits for a server certificate, has openssl check it, and returns its path.
func (p pki) verify(name string) string {
	p.t.Helper()
	data, err := base64.StdEncoding.DecodeString(p.await(name, ".status.certificate"))
	if err != nil {
		p.t.Fatal(err)
	}
	cert := p.write(name+".crt", data)
	p.openssl("verify", "-CAfile", p.path("ca.crt"), "-purpose", "sslserver", "-verify_hostname", name+".test", cert)
	if got, want := p.openssl("x509", "-in", cert, "-noout", "-pubkey"), p.openssl("pkey", "-in", p.path(name+".key"), "-pubout"); got != want {
		p.t.Errorf("%s: the certificate is for another key", name)
	}
	if text := p.openssl("x509", "-in", cert, "-noout", "-text"); !strings.Contains(text, "CA:FALSE") {
		p.t.Errorf("%s: the certificate does not say CA:FALSE:\n%s", name, text)
	}
	return cert
}

const serverUsages = "usages: [digital signature, server auth]"

func TestSignerIssuesCertificatesThatOpenSSLAccepts(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	p := newPKI(t, s, "rsa:2048")
	p.submit("early", signerName, serverUsages, "rsa:2048")
	p.submit("pending", signerName, serverUsages, "ed25519")
	p.submit("denied", signerName, serverUsages, "ed25519")
	p.submit("foreign", "example.com/other", serverUsages, "ed25519")
	s.Kubectl(t, "certificate", "approve", "early", "foreign")
	s.Kubectl(t, "certificate", "deny", "denied")

	signer := s.RunExample(t, "csrsigner", p.flags()...)
	endDate := func(cert string) string { return p.openssl("x509", "-in", cert, "-noout", "-enddate") }
	if got, want := endDate(p.verify("early")), endDate(p.path("ca.crt")); got != want {
		t.Errorf("a year's certificate has %s, want the CA's %s", got, want)
	}

	p.submit("ecdsa", signerName, serverUsages, "ec", "-pkeyopt", "ec_paramgen_curve:P-384")
	p.submit("ed25519", signerName, serverUsages, "ed25519")
	p.submit("subordinate", signerName, "usages: [cert sign]", "ed25519")
	s.Kubectl(t, "certificate", "approve", "ecdsa", "ed25519", "subordinate")
	p.verify("ecdsa")
	p.verify("ed25519")
	if reason := p.await("subordinate", `.status.conditions[?(@.type=="Failed")].reason`); reason != "UnsupportedUsage" {
		t.Errorf("a request for a CA failed with the reason %q", reason)
	}

	signer.Stop()
	for _, name := range []string{"pending", "denied", "foreign", "subordinate"} {
		if p.field(name, ".status.certificate") != "" {
			t.Errorf("%s was signed", name)
		}
	}
	if log := signer.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("the signer lacks a right:\n%s", log)
	}
}

func TestSignerRetriesAFailedWriteAndOutlivesItsServer(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing)
	p := newPKI(t, s, "ed25519")
	proxy, err := harness.NewProxy(s.ExampleAccount(t, "csrsigner"))
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	var writes atomic.Int32
	proxy.Fail(func(r *http.Request) int {
		if r.Method != http.MethodGet && writes.Add(1) <= 2 {
			return http.StatusInternalServerError
		}
		return 0
	})
	signer := harness.Run(t, harness.Build(t, "csrsigner"), append(p.flags(), "-kubeconfig", harness.Kubeconfig(t, proxy.Config()))...)

	p.submit("before", signerName, serverUsages, "ed25519")
	s.Kubectl(t, "certificate", "approve", "before")
	p.verify("before")
	if n := writes.Load(); n != 3 {
		t.Errorf("%d writes, want two that fail and one that succeeds", n)
	}

	s.Kill(t)
	s.Restart(t)
	p.submit("after", signerName, serverUsages, "ed25519")
	s.Kubectl(t, "certificate", "approve", "after")
	p.verify("after")
	signer.Stop()
}

func TestASignerOnStandbyIsReadyAndTakesOver(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Streaming)
	p := newPKI(t, s, "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
	flags := append(p.flags(), "-leader-elect", "-listen", "127.0.0.1:0")
	sign := func(name string) {
		p.submit(name, signerName, serverUsages, "ed25519")
		s.Kubectl(t, "certificate", "approve", name)
		p.verify(name)
	}

	leader := s.RunExample(t, "csrsigner", flags...)
	sign("first")
	standby := s.RunExample(t, "csrsigner", flags...)
	standby.AwaitPage("/readyz", "")
	sign("second")
	if log := standby.Log(); strings.Contains(log, "Issued") {
		t.Errorf("the standby signed:\n%s", log)
	}
	leader.Stop()
	sign("third")
	standby.Stop()
}
