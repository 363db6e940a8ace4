package informer_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

const finalizer = "example.com/hold"

// A Widget is a custom resource whose CRD allows fields that it does not know.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec struct {
		Size  int64  `json:"size,omitempty"`
		Parts []Part `json:"parts,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Message string `json:"message,omitempty"`
	} `json:"status,omitzero"`
}

type Part struct {
	Name  string `json:"name"`
	Count int64  `json:"count,omitempty"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	c := *w
	w.DeepCopyInto(&c.ObjectMeta)
	c.Spec.Parts = slices.Clone(w.Spec.Parts)
	return &c
}

func (r *rig) widgets() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.namespace + ".example.com", Version: "v1", Resource: "widgets"}
}

func (r *rig) scheme() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypeWithName(r.widgets().GroupVersion().WithKind("Widget"), &Widget{})
	utilruntime.Must(apiextv1.AddToScheme(s))
	return s
}

func (r *rig) crdName() string { return r.widgets().GroupResource().String() }

func (r *rig) crds() apiextclient.CustomResourceDefinitionInterface {
	return apiextclient.NewForConfigOrDie(r.server.Config()).CustomResourceDefinitions()
}

func (r *rig) theirWidgets() dynamic.ResourceInterface {
	return r.dynamic.Resource(r.widgets()).Namespace(r.namespace)
}

// installWidgets serves the rig's widgets as v1 and v2.
func (r *rig) installWidgets() {
	r.t.Helper()
	r.installWidgetsWithScope(apiextv1.NamespaceScoped)
}

func (r *rig) installWidgetsWithScope(scope apiextv1.ResourceScope) {
	r.t.Helper()
	r.installWidgetsAs(scope, apiextv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)})
}

func (r *rig) installWidgetsAs(scope apiextv1.ResourceScope, schema apiextv1.JSONSchemaProps) {
	r.t.Helper()
	v1 := apiextv1.CustomResourceDefinitionVersion{
		Name: "v1", Served: true,
		Schema:       &apiextv1.CustomResourceValidation{OpenAPIV3Schema: &schema},
		Subresources: &apiextv1.CustomResourceSubresources{Status: &apiextv1.CustomResourceSubresourceStatus{}},
	}
	v2 := v1
	v2.Name, v2.Storage = "v2", true
	must(r.crds().Create(r.ctx, &apiextv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: r.crdName()},
		Spec: apiextv1.CustomResourceDefinitionSpec{
			Group: r.widgets().Group, Scope: scope,
			Names:    apiextv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
			Versions: []apiextv1.CustomResourceDefinitionVersion{v1, v2},
		},
	}, metav1.CreateOptions{}))(r.t)
	r.await("widgets are served", func() bool {
		_, unlisted := r.dynamic.Resource(r.widgets()).List(r.ctx, metav1.ListOptions{})
		found, undiscovered := r.kube.Discovery().ServerResourcesForGroupVersion(r.widgets().GroupVersion().String())
		return unlisted == nil && undiscovered == nil && found.APIResources[0].Namespaced == (scope == apiextv1.NamespaceScoped)
	})
}

func (r *rig) removeWidgets() {
	r.t.Helper()
	check(r.t, r.crds().Delete(r.ctx, r.crdName(), metav1.DeleteOptions{}))
	r.awaitNoWidgets()
}

func (r *rig) awaitNoWidgets() {
	r.t.Helper()
	r.await("widgets are not served", func() bool {
		_, err := r.dynamic.Resource(r.widgets()).List(r.ctx, metav1.ListOptions{})
		return apierrors.IsNotFound(err)
	})
}

// rawWidget returns a widget whose spec is the given YAML.
func (r *rig) rawWidget(name, spec string) *unstructured.Unstructured {
	w := new(unstructured.Unstructured)
	check(r.t, yaml.Unmarshal([]byte("{kind: Widget, spec: "+spec+"}"), w))
	w.SetAPIVersion(r.widgets().GroupVersion().String())
	w.SetNamespace(r.namespace)
	w.SetName(name)
	return w
}

// putWidget creates a widget as somebody else.
func (r *rig) putWidget(name, spec string) {
	r.t.Helper()
	must(r.theirWidgets().Create(r.ctx, r.rawWidget(name, spec), metav1.CreateOptions{}))(r.t)
}

// editWidget sends a merge patch as somebody else.
func (r *rig) editWidget(name, patch string) {
	r.t.Helper()
	must(r.theirWidgets().Patch(r.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))(r.t)
}

func (r *rig) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: r.meta(name), Data: map[string]string{"k": "v"}}
}

// put creates a ConfigMap as somebody else.
func (r *rig) put(m *corev1.ConfigMap) *corev1.ConfigMap {
	r.t.Helper()
	return must(r.kube.CoreV1().ConfigMaps(m.Namespace).Create(r.ctx, m, metav1.CreateOptions{}))(r.t)
}

// edit changes a ConfigMap as somebody else.
func (r *rig) edit(name, value string) {
	r.t.Helper()
	m := r.configMap(name)
	m.Data["k"] = value
	must(r.kube.CoreV1().ConfigMaps(r.namespace).Update(r.ctx, m, metav1.UpdateOptions{}))(r.t)
}

// remove deletes a ConfigMap as somebody else.
func (r *rig) remove(name string) {
	r.t.Helper()
	check(r.t, r.kube.CoreV1().ConfigMaps(r.namespace).Delete(r.ctx, name, metav1.DeleteOptions{}))
}

func (r *rig) pod(name, node string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: r.meta(name), Spec: corev1.PodSpec{
		NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app:1"}},
	}}
}

func (r *rig) deployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: r.meta(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: r.pod("", "").Spec},
	}}
}

func (r *rig) csr(name string) *certv1.CertificateSigningRequest {
	_, key, err := ed25519.GenerateKey(nil)
	check(r.t, err)
	der := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))(r.t)
	return &certv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: r.namespace + "-" + name},
		Spec: certv1.CertificateSigningRequestSpec{
			SignerName: "example.com/" + r.namespace, Usages: []certv1.KeyUsage{certv1.UsageClientAuth},
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		},
	}
}

// dropRights makes the client a user with only the rights that grant gives it.
func (r *rig) dropRights() {
	cfg := r.server.Config()
	cfg.Impersonate.UserName = r.namespace
	r.connect(cfg)
}

// grant lets that user use verbs on a namespace's ConfigMaps.
func (r *rig) grant(namespace string, verbs ...string) (revoke func()) {
	r.t.Helper()
	rbac := r.kube.RbacV1()
	role := must(rbac.Roles(namespace).Create(r.ctx, &rbacv1.Role{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"},
		Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: verbs}},
	}, metav1.CreateOptions{}))(r.t)
	must(rbac.RoleBindings(namespace).Create(r.ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: r.namespace}},
	}, metav1.CreateOptions{}))(r.t)
	return func() { check(r.t, rbac.RoleBindings(namespace).Delete(r.ctx, role.Name, metav1.DeleteOptions{})) }
}
