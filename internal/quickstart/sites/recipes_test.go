package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"testing"
	"testing/synctest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/queue"
)

// ensurePassword generates a password once, and returns the Secret that holds it.
func ensurePassword(ctx context.Context, secrets *informer.Children[*corev1.Secret], site *Site) (*corev1.Secret, error) {
	stored, err := secrets.Get(ctx, site, site.Name)
	if err != nil {
		return nil, err
	}
	password := []byte(rand.Text())
	if stored != nil && len(stored.Data["password"]) > 0 {
		password = stored.Data["password"]
	}
	return secrets.Ensure(ctx, site, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: site.Name}, Data: map[string][]byte{"password": password}})
}

// rollOnChange replaces the Pods when the Secret's data changes. The UID keeps readers of Pods from testing guesses.
func rollOnChange(pod *corev1.PodTemplateSpec, secret *corev1.Secret) {
	sum := sha256.Sum256(fmt.Append(nil, secret.UID, secret.Data))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/secret", hex.EncodeToString(sum[:8]))
}

// ensureDatabase makes a new StatefulSet if an immutable field changes, such as a claim template. Its Pods stay.
func ensureDatabase(ctx context.Context, sets *informer.Children[*appsv1.StatefulSet], site *Site, want *appsv1.StatefulSet) error {
	_, err := sets.Ensure(ctx, site, want, informer.Recreate(metav1.DeletePropagationOrphan))
	return err // a queue.Waiting until the old StatefulSet has gone
}

// databaseFor gives the StatefulSet a gigabyte for each of the Site's replicas.
func databaseFor(site *Site) *appsv1.StatefulSet {
	d, size := deploymentFor(site), resource.MustParse(fmt.Sprint(site.Spec.Replicas, "Gi"))
	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size}
	return &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{
		Selector: d.Spec.Selector, Template: d.Spec.Template, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
	}}
}

func runRecipes(t *testing.T) (*informertest.Cluster, *informer.Informer[*Site]) {
	cluster := informertest.NewCluster(t, informertest.WithScheme(newScheme()), informertest.WithFiles("crd.yaml"), informertest.WithObjects(newSite()))
	client := cluster.Client()
	sites := informer.New[*Site](client)
	secrets, sets := informer.NewChildren[*corev1.Secret](client, "sites"), informer.NewChildren[*appsv1.StatefulSet](client, "sites")
	q := queue.New("sites", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		site, err := sites.Get(key)
		if site == nil {
			return err
		}
		secret, err := ensurePassword(ctx, secrets, site)
		if err != nil {
			return err
		}
		want := databaseFor(site)
		rollOnChange(&want.Spec.Template, secret)
		return ensureDatabase(ctx, sets, site, want)
	}))
	sites.AddEventHandler(handler.ObjectHandler(q.AddObject))
	cluster.Run(client, q)
	return cluster, sites
}

func TestTheRecipesKeepThePasswordRollThePodsAndGrowTheClaim(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, sites := runRecipes(t)
		ctx, kube := t.Context(), kubernetes.NewForConfigOrDie(cluster.Config())
		check := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		observe := func(secretPatch string) (password, rolledFor string, set *appsv1.StatefulSet) {
			cluster.Settle()
			check(kube.CoreV1().Secrets("default").Patch(ctx, "blog", types.MergePatchType, []byte(secretPatch), metav1.PatchOptions{}))
			cluster.Settle()
			secret, err := kube.CoreV1().Secrets("default").Get(ctx, "blog", metav1.GetOptions{})
			check(secret, err)
			set, err = kube.AppsV1().StatefulSets("default").Get(ctx, "blog", metav1.GetOptions{})
			check(set, err)
			return string(secret.Data["password"]), set.Spec.Template.Annotations["example.com/secret"], set
		}

		generated, rolledFor, _ := observe(`{}`)
		if password, now, _ := observe(`{"metadata": {"labels": null}}`); password != generated || now != rolledFor {
			t.Errorf("the loss of a label changed the password or rolled the Pods")
		}
		password, now, old := observe(`{"data": {"password": "bmV3"}}`)
		if password != "new" || now == rolledFor {
			t.Errorf("a rotation was undone, or did not roll the Pods")
		}

		site, err := sites.Get(blog)
		check(site, err)
		check(sites.Modify(ctx, site, func(s *Site) { s.Spec.Replicas = 3 }))
		_, _, set := observe(`{}`)
		if size := set.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String(); set.UID == old.UID || size != "3Gi" {
			t.Errorf("the StatefulSet was not made again with the new size, but has %s", size)
		}
	})
}
