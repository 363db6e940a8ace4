package reconq

import (
	"fmt"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth provider that still works in kubectl
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// loadKubeconfig finds the cluster and the default namespace as kubectl does.
func loadKubeconfig(path string) (cfg *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	cfg, err = loader.ClientConfig()
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err) && path != "":
		return nil, "", fmt.Errorf("-kubeconfig: %s names no cluster in its current context", path)
	case clientcmd.IsEmptyConfig(err):
		return nil, "", fmt.Errorf("no cluster is configured in %s: pass -kubeconfig, set $KUBECONFIG, or run in a Pod", strings.Join(rules.Precedence, " or "))
	case err != nil:
		return nil, "", fmt.Errorf("load the kubeconfig: %w", err)
	}
	return cfg, namespace, nil
}
