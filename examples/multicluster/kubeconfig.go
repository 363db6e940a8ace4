package main

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// parseKubeconfig refuses whatever would let a Secret's author run a program here, or have this
// program send away one of its own files, such as its token. client-go's errors may quote the
// Secret, so they are replaced.
func parseKubeconfig(data []byte) (*rest.Config, error) {
	if bytes.ContainsRune(data, '&') && bytes.Count(data, []byte("*")) > 8 {
		return nil, errors.New("the kubeconfig has over 8 YAML aliases, which could expand without bound")
	}
	config, err := clientcmd.Load(data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the kubeconfig is not YAML or JSON of the kind Config, in v1%s", regexp.MustCompile(`: line \d+`).FindString(err.Error()))
	case config.Contexts[config.CurrentContext] == nil:
		return nil, errors.New(`the Secret's key "kubeconfig" is missing or empty, or its current-context names none of its contexts`)
	case unsafePart(config) != "":
		return nil, fmt.Errorf("the kubeconfig names %s: give it the credentials themselves, as token or in the fields that end in -data", unsafePart(config))
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig's current context has no cluster with a valid server, or its user's credentials are incomplete")
	}
	return cfg, nil
}

func unsafePart(config *api.Config) string {
	for _, user := range config.AuthInfos {
		switch {
		case user.Exec != nil:
			return "an exec plugin"
		case user.AuthProvider != nil:
			return "an auth provider"
		case user.TokenFile+user.ClientCertificate+user.ClientKey != "":
			return "a file, in tokenFile, client-certificate or client-key"
		}
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return "a file, in certificate-authority"
		}
	}
	return ""
}
