package conformance

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer/informertest"
)

func TestTheCRDClientAndControllerRuntimeWorkWithTheCluster(t *testing.T) {
	types := runtime.NewScheme()
	check(apiextensionsv1.AddToScheme(types))
	cluster := informertest.NewCluster(t, informertest.WithScheme(types))

	var crd apiextensionsv1.CustomResourceDefinition
	check(yaml.Unmarshal([]byte(widgetCRD), &crd))
	must(clientset.NewForConfigOrDie(cluster.Config()).ApiextensionsV1().CustomResourceDefinitions().Create(t.Context(), &crd, metav1.CreateOptions{}))

	c := must(client.New(cluster.Config(), client.Options{}))
	for _, kind := range both {
		var created object
		check(yaml.Unmarshal([]byte("{"+kind.kind+", metadata: {namespace: default, name: a}}"), &created))
		check(c.Create(t.Context(), &created))

		var read metav1.PartialObjectMetadata
		read.SetGroupVersionKind(created.GroupVersionKind())
		check(c.Get(t.Context(), client.ObjectKeyFromObject(&created), &read))
		if read.UID == "" || read.UID != created.GetUID() {
			t.Errorf("created the %s %q, and read %q", created.GetKind(), created.GetUID(), read.UID)
		}
	}
}
