package harness

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ExampleNamespace holds the examples' ServiceAccounts and Leases.
const ExampleNamespace = "reconq-examples"

// Kubectl runs kubectl as an administrator, and returns its trimmed output.
// It fails the test if kubectl fails.
func (s *Server) Kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	own := []string{"--kubeconfig", s.adminKubeconfig(), "--cache-dir", filepath.Join(s.dir, "kubectl")}
	return Exec(tb, s.env.ControlPlane.KubectlPath, append(own, args...)...)
}

// ExampleAccount applies the rbac.yaml in an example's folder, and returns a
// config for the ServiceAccount that has the example's name.
func (s *Server) ExampleAccount(tb testing.TB, example string) *rest.Config {
	tb.Helper()
	s.Kubectl(tb, "apply", "-f", Path(tb, "examples", example, "rbac.yaml"))
	return s.Account(tb, ExampleNamespace, example)
}

// Account returns a config for a ServiceAccount that exists.
func (s *Server) Account(tb testing.TB, namespace, name string) *rest.Config {
	tb.Helper()
	cfg := rest.AnonymousClientConfig(s.Config())
	cfg.BearerToken = s.Kubectl(tb, "create", "token", name, "--namespace", namespace, "--duration", "24h")
	return cfg
}

// Kubeconfig writes cfg to a file that lasts as long as the test, and returns
// its path. The context's namespace is ExampleNamespace, as in an example's Pod.
func Kubeconfig(tb testing.TB, cfg *rest.Config) string {
	tb.Helper()
	const name = "e2e"
	path := filepath.Join(tb.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: ExampleNamespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: cfg.BearerToken, ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData}},
	}, path)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}
