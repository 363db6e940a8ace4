package main

import (
	"bytes"
	"errors"
	"fmt"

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
	if err != nil || len(config.Clusters) == 0 {
		return nil, errors.New(`the Secret's key "kubeconfig" is missing, or is not a kubeconfig in YAML or JSON that has a cluster`)
	}
	if what := unsafePart(config); what != "" {
		return nil, fmt.Errorf("the kubeconfig names %s: give it the credentials themselves, as token or in the fields that end in -data", what)
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("the kubeconfig's current-context is missing, or its cluster or user is incomplete")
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
		case user.TokenFile != "":
			return "a file, in tokenFile"
		case user.ClientCertificate != "" || user.ClientKey != "":
			return "a file, in client-certificate or client-key"
		}
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return "a file, in certificate-authority"
		}
	}
	return ""
}
