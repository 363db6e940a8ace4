package main

import (
	"errors"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	secretKind    = schema.GroupKind{Kind: "Secret"}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// alwaysPrunable leaves out the kinds that take other people's data with them:
// namespaces, CRDs, volumes and their claims. Keep rbac.yaml in step.
var alwaysPrunable = kindList{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Group: "apps", Version: "v1", Kind: "DaemonSet"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "apps", Version: "v1", Kind: "StatefulSet"},
	{Group: "batch", Version: "v1", Kind: "CronJob"},
	{Group: "batch", Version: "v1", Kind: "Job"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"},
}

// A kindList is the value of a flag that may be repeated.
type kindList []schema.GroupVersionKind

func (l *kindList) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		apiVersion, kind := path.Split(strings.TrimSpace(name))
		version, err := schema.ParseGroupVersion(strings.TrimSuffix(apiVersion, "/"))
		if err != nil || version.Version == "" || kind == strings.ToLower(kind) {
			return errors.New("want an apiVersion and a kind, as in v1/Pod or policy/v1/PodDisruptionBudget")
		}
		*l = append(*l, version.WithKind(kind))
	}
	return nil
}

func (l *kindList) String() string {
	var names []string
	for _, kind := range *l {
		names = append(names, kind.GroupVersion().String()+"/"+kind.Kind)
	}
	return strings.Join(names, ", ")
}
