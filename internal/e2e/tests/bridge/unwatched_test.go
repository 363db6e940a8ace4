package bridge_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var sides = map[string]newManager{"controller-runtime": ctrl.NewManager, "bridge": bridged}

// read is a Get that cannot hang the test.
func read(mgr ctrl.Manager, obj client.Object) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	return mgr.GetCache().Get(ctx, client.ObjectKeyFromObject(obj), obj)
}

func TestARoleWithoutWatchStillGetsAnswers(t *testing.T) {
	const user = "lister"
	for _, obj := range []client.Object{
		&rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: user},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "list"}}},
		},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: user},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: user}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		},
	} {
		check(admin.Create(t.Context(), obj))
		t.Cleanup(func() { check(admin.Delete(context.Background(), obj)) })
	}
	cfg := server.Config()
	cfg.Impersonate.UserName = user
	for name, newManager := range sides {
		t.Run(name, func(t *testing.T) {
			wipeAfter(t, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
			mgr := must(newManager(cfg, complete(ctrl.Options{})))
			start(t, mgr)
			m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "later"}}
			if err := read(mgr, m); !apierrors.IsNotFound(err) {
				t.Fatalf("got %v, want NotFound", err)
			}
			check(admin.Create(t.Context(), m))
			harness.Eventually(t, "a later list brings the object", func() error { return read(mgr, m) })
		})
	}
}

func TestAnObjectOfADeletedCRDIsNotFound(t *testing.T) {
	for name, newManager := range sides {
		t.Run(name, func(t *testing.T) {
			kind := schema.GroupVersionKind{Group: name + ".example.org", Version: "v1", Kind: "Gadget"}
			crd := fromYAML(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%s},
 spec: {group: %[1]s, scope: Cluster, names: {kind: Gadget, plural: gadgets},
 versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, kind.Group)
			gadget := shape{kind, "unstructured"}.object(client.ObjectKey{Name: "a"})
			check(admin.Create(t.Context(), crd))
			harness.Eventually(t, "the CRD is served", func() error { return admin.Create(t.Context(), gadget) })

			var failures journal
			o := ctrl.Options{}
			o.Cache.DefaultWatchErrorHandler = func(_ context.Context, _ *toolscache.Reflector, err error) {
				if apierrors.IsNotFound(err) {
					failures.add("%v", err)
				}
			}
			mgr := must(newManager(server.Config(), complete(o)))
			start(t, mgr)
			check(read(mgr, gadget))
			check(admin.Delete(t.Context(), crd))
			harness.Eventually(t, "the handler hears of the 404", func() error { return errorUnless(len(failures.take()) > 0) })
			harness.Eventually(t, "the object is not found", func() error { return errorUnless(apierrors.IsNotFound(read(mgr, gadget))) })
		})
	}
}

func fromYAML(format string, args ...any) *unstructured.Unstructured {
	u := new(unstructured.Unstructured)
	check(yaml.Unmarshal(fmt.Appendf(nil, format, args...), u))
	return u
}
