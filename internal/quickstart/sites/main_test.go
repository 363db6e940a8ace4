package main

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

var blog = types.NamespacedName{Namespace: "default", Name: "blog"}

func newSite() *Site {
	site := &Site{ObjectMeta: metav1.ObjectMeta{Namespace: blog.Namespace, Name: blog.Name}}
	site.Spec.Image, site.Spec.Replicas = "web:1", 2
	return site
}

// start runs the operator with only its own rights, on a cluster that has one Site.
func start(t *testing.T, opts ...informertest.Option) *informertest.Cluster {
	cluster := informertest.NewCluster(t, append(opts, informertest.WithScheme(newScheme()),
		informertest.WithFiles("crd.yaml", "rbac.yaml"), informertest.WithObjects(newSite()))...)
	account := cluster.ConfigAs("reconq-examples", "sites")
	cluster.Start(func(ctx context.Context) error {
		return reconq.Run(ctx, account, "sites", setup, informer.WithScheme(newScheme()))
	})
	return cluster
}

func TestADeletedDeploymentComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := start(t)
		cluster.Settle()
		deployments := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default")
		if err := deployments.Delete(t.Context(), "blog", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		cluster.Settle()
		d, err := deployments.Get(t.Context(), "blog", metav1.GetOptions{})
		if err != nil || *d.Spec.Replicas != 2 {
			t.Errorf("got %v and %v, want a Deployment with 2 replicas", d, err)
		}
	})
}

func TestASiteShowsHowManyReplicasAreReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := start(t)
		cluster.Settle()
		cluster.TakeWrites()
		_, err := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default").Patch(t.Context(), "blog",
			types.MergePatchType, []byte(`{"status":{"replicas":2,"readyReplicas":1}}`), metav1.PatchOptions{}, "status")
		cluster.Settle()
		site, getErr := informer.NewWriter[*Site](cluster.Client()).GetLive(t.Context(), blog)
		if err := errors.Join(err, getErr); err != nil {
			t.Fatal(err)
		}
		want := []string{"patch deployments/status default/blog", "patch sites/status default/blog"}
		if writes := cluster.TakeWrites(); site.Status.Ready != 1 || !slices.Equal(writes, want) {
			t.Errorf("%d are ready after the writes %q, want 1 after %q", site.Status.Ready, writes, want)
		}
	})
}

func TestASiteWaitsForItsSecretAndFollowsItsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		site := newSite()
		site.Name, site.Spec.Secret = "shop", "keys"
		cluster := start(t, informertest.WithObjects(site))
		kube := kubernetes.NewForConfigOrDie(cluster.Config())
		cluster.Settle()
		site, err := informer.NewWriter[*Site](cluster.Client()).GetLive(t.Context(), types.NamespacedName{Namespace: "default", Name: "shop"})
		if err != nil || site.Status.Conditions[0].Reason != "SecretMissing" {
			t.Fatalf("got %v and %v, want a Site that waits", site, err)
		}
		for _, password := range []string{"first", "second"} {
			config := applycorev1.Secret("keys", "default").WithData(map[string][]byte{"PASSWORD": []byte(password)})
			secret, applyErr := kube.CoreV1().Secrets("default").Apply(t.Context(), config, metav1.ApplyOptions{FieldManager: "test"})
			cluster.Settle()
			d, err := kube.AppsV1().Deployments("default").Get(t.Context(), "shop", metav1.GetOptions{})
			if err := errors.Join(applyErr, err); err != nil {
				t.Fatal(err)
			}
			if pod := d.Spec.Template; pod.Annotations["example.com/secret-version"] != secret.ResourceVersion || pod.Spec.Containers[0].EnvFrom[0].SecretRef.Name != "keys" {
				t.Errorf("the Pods are %v, want them to have version %s of the Secret", pod, secret.ResourceVersion)
			}
		}
	})
}

func TestAStrangersDeploymentIsReportedInAnEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stranger := &appsv1.Deployment{ObjectMeta: newSite().ObjectMeta, Spec: deploymentFor(newSite()).Spec}
		cluster := start(t, informertest.WithObjects(stranger))
		failures := cluster.SettleFailing()
		events, err := kubernetes.NewForConfigOrDie(cluster.Config()).EventsV1().Events("default").List(t.Context(), metav1.ListOptions{})
		if err != nil || len(failures) != 1 || len(events.Items) == 0 {
			t.Fatalf("got the failures %v, the Events %v and %v", failures, events, err)
		}
		if e := events.Items[0]; e.Regarding.Kind != "Site" || !strings.Contains(e.Note, "default/blog") {
			t.Errorf("the Event is about a %s, and says %q", e.Regarding.Kind, e.Note)
		}
	})
}

func TestASiteIsReadyOnceItHasRolledOutAndAnOutageCausesNoLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithScheme(newScheme()), informertest.WithFiles("crd.yaml"), informertest.WithObjects(newSite()),
			informertest.WithValidation(failDeploymentsUntil(time.Now().Add(time.Minute))))
		cluster.Start(func(ctx context.Context) error {
			return reconq.Run(ctx, cluster.Config(), "sites", setup, informer.WithScheme(newScheme()))
		})
		expect := func(want string) {
			t.Helper()
			site, err := informer.NewWriter[*Site](cluster.Client()).GetLive(t.Context(), blog)
			if err != nil || len(site.Status.Conditions) != 1 {
				t.Fatalf("got %v and %v", site, err)
			}
			if c := site.Status.Conditions[0]; c.Type+"="+string(c.Status)+" "+c.Reason != want {
				t.Errorf("the condition is %+v, want %s", c, want)
			}
		}
		time.Sleep(50 * time.Second)
		expect("Ready=False Failed")
		if writes := cluster.TakeWrites(); len(writes) > 60 { // The backoff allows 14 attempts.
			t.Errorf("the outage caused %d writes", len(writes))
		}
		cluster.Settle()
		expect("Ready=False RollingOut")
		_, err := kubernetes.NewForConfigOrDie(cluster.Config()).AppsV1().Deployments("default").Patch(t.Context(), "blog", types.MergePatchType,
			[]byte(`{"status":{"observedGeneration":1,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`), metav1.PatchOptions{}, "status")
		if cluster.Settle(); err != nil {
			t.Fatal(err)
		}
		expect("Ready=True Succeeded")
	})
}

// failDeploymentsUntil is a webhook that is down, and whose every error has another text.
func failDeploymentsUntil(end time.Time) func(informertest.Admission) error {
	return func(a informertest.Admission) error {
		if a.Resource.Resource == "deployments" && time.Now().Before(end) {
			return errors.New("request " + rand.Text() + " has failed")
		}
		return nil
	}
}

func TestNoFaultChangesTheOutcome(t *testing.T) {
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithScheme(newScheme()), informertest.WithFiles("crd.yaml"), informertest.WithObjects(newSite())},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				return reconq.Run(ctx, cfg, "sites", setup, informer.WithScheme(newScheme()))
			},
			Steps: []informertest.Actor{func(ctx context.Context, cfg *rest.Config) error {
				return kubernetes.NewForConfigOrDie(cfg).AppsV1().Deployments("default").Delete(ctx, "blog", metav1.DeleteOptions{})
			}},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				_, err := kubernetes.NewForConfigOrDie(cfg).AppsV1().Deployments("default").Get(ctx, "blog", metav1.GetOptions{})
				return err
			},
		}
	})
}

func TestARefusalReachesTheEventAndTheConditionWithoutItsValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := start(t)
		cause := field.Invalid(field.NewPath("spec", "template"), map[string]string{"PASSWORD": "hunter2"}, "field is immutable")
		cluster.Fail(informertest.Fault{Resource: "deployments", Verb: "patch", Err: apierrors.NewInvalid(schema.GroupKind{Kind: "Deployment"}, "blog", field.ErrorList{cause})})
		time.Sleep(time.Minute)
		events, err := kubernetes.NewForConfigOrDie(cluster.Config()).EventsV1().Events("default").List(t.Context(), metav1.ListOptions{})
		site, getErr := informer.NewWriter[*Site](cluster.Client()).GetLive(t.Context(), blog)
		if err := errors.Join(err, getErr); err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{events.Items[0].Note, site.Status.Conditions[0].Message} {
			if strings.Contains(text, "hunter2") || !strings.Contains(text, "field is immutable") {
				t.Errorf("got %q, want the reason and no value", text)
			}
		}
	})
}
