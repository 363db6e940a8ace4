package bridge_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/bridge"
	"github.com/reconq/reconq/internal/e2e/harness"
)

var (
	web         = client.ObjectKey{Namespace: "a", Name: "web"}
	eventKind   = corev1.SchemeGroupVersion.WithKind("Event")
	leaseKind   = coordinationv1.SchemeGroupVersion.WithKind("Lease")
	shadowKinds = []schema.GroupVersionKind{
		deploymentKind, siteKind, corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("ServiceAccount"),
	}
)

func versions() map[string]string {
	all := map[string]string{}
	for _, obj := range stored(shadowKinds...) {
		all[obj.GetKind()+" "+obj.GetName()] = obj.GetResourceVersion()
	}
	return all
}

// A verb is one write, and the change that a shadow reports for it, if any.
type verb struct {
	name, change string
	do           func(context.Context, client.Client) error
}

// verbsOn returns every write that the client can make with one shape.
func verbsOn(sh shape, resource string) []verb {
	live := func() client.Object {
		obj := sh.object(web)
		check(admin.Get(context.Background(), web, obj))
		return obj
	}
	label, status := mergePatch(`{"metadata": {"labels": {"tier": "new"}}}`), mergePatch(`{"status": {"replicas": 7}}`)
	verbs := []verb{
		{"patch", "patch " + resource + " web", func(ctx context.Context, c client.Client) error { return c.Patch(ctx, live(), label) }},
		{"status patch", "patch " + resource + "/status web", func(ctx context.Context, c client.Client) error { return c.Status().Patch(ctx, live(), status) }},
		{"delete", "delete " + resource + " web", func(ctx context.Context, c client.Client) error { return c.Delete(ctx, live()) }},
		{"delete with options", "delete " + resource + " web", func(ctx context.Context, c client.Client) error {
			return c.Delete(ctx, live(), client.PropagationPolicy(metav1.DeletePropagationForeground), client.GracePeriodSeconds(0), client.Preconditions{UID: new(live().GetUID())})
		}},
		{"delete all", "delete " + resource + " web", func(ctx context.Context, c client.Client) error {
			return c.DeleteAllOf(ctx, sh.object(web), client.InNamespace(web.Namespace))
		}},
	}
	if sh.form == "metadata" {
		return verbs
	}
	from := func(u *unstructured.Unstructured) client.Object {
		obj := sh.object(web)
		check(runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, obj))
		return obj
	}
	changed := func(path ...string) client.Object {
		u := shape{sh.kind, "unstructured"}.object(web).(*unstructured.Unstructured)
		check(admin.Get(context.Background(), web, u))
		check(unstructured.SetNestedField(u.Object, int64(7), path...))
		return from(u)
	}
	return append(verbs,
		verb{"create", "create " + resource + " new", func(ctx context.Context, c client.Client) error {
			return c.Create(ctx, from(manifest(sh.kind, client.ObjectKey{Namespace: web.Namespace, Name: "new"}, "", "")))
		}},
		verb{"update", "update " + resource + " web", func(ctx context.Context, c client.Client) error { return c.Update(ctx, changed("spec", "replicas")) }},
		verb{"status update", "update " + resource + "/status web", func(ctx context.Context, c client.Client) error {
			return c.Status().Update(ctx, changed("status", "replicas"))
		}},
	)
}

// otherVerbs are the applies, and the subresources of built-in types.
func otherVerbs(pod *corev1.Pod, account *corev1.ServiceAccount) []verb {
	deployment := func() *appsapply.DeploymentApplyConfiguration { return appsapply.Deployment(web.Name, web.Namespace) }
	return []verb{
		{"apply", "patch deployments.apps web", func(ctx context.Context, c client.Client) error {
			return c.Apply(ctx, deployment().WithSpec(appsapply.DeploymentSpec().WithReplicas(7)), client.ForceOwnership)
		}},
		{"status apply", "patch deployments.apps/status web", func(ctx context.Context, c client.Client) error {
			return c.Status().Apply(ctx, deployment().WithStatus(appsapply.DeploymentStatus().WithReplicas(7)))
		}},
		{"apply that creates", "create sites.example.com new", func(ctx context.Context, c client.Client) error {
			return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(manifest(siteKind, client.ObjectKey{Namespace: web.Namespace, Name: "new"}, "", "")))
		}},
		{"scale", "update deployments.apps/scale web", func(ctx context.Context, c client.Client) error {
			scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: 7}}
			return c.SubResource("scale").Update(ctx, &appsv1.Deployment{ObjectMeta: pod.ObjectMeta}, client.WithSubResourceBody(scale))
		}},
		{"eviction", "create pods/eviction web", func(ctx context.Context, c client.Client) error {
			return c.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})
		}},
		{"eviction with options", "create pods/eviction web", func(ctx context.Context, c client.Client) error {
			return c.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{DeleteOptions: metav1.NewDeleteOptions(0)})
		}},
		{"binding", "create pods/binding web", func(ctx context.Context, c client.Client) error {
			return c.SubResource("binding").Create(ctx, pod, &corev1.Binding{Target: corev1.ObjectReference{Name: "node"}})
		}},
		{"token, which is refused", "", func(ctx context.Context, c client.Client) error {
			err := c.SubResource("token").Create(ctx, account, &authenticationv1.TokenRequest{})
			return errorUnless(err != nil && strings.Contains(err.Error(), "a shadow run refuses"))
		}},
	}
}

func TestNoVerbOfAShadowsClientChangesAnything(t *testing.T) {
	wipeAfter(t, shadowKinds...)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: "default"}}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
	}
	for _, obj := range []client.Object{account, pod, manifest(deploymentKind, web, "", ""), manifest(siteKind, web, "", "")} {
		check(admin.Create(t.Context(), obj))
	}
	verbs := otherVerbs(pod, account)
	for _, form := range forms {
		verbs = slices.Concat(verbs, verbsOn(shape{deploymentKind, form}, "deployments.apps"), verbsOn(shape{siteKind, form}, "sites.example.com"))
	}

	before := versions()
	for name, httpClient := range map[string]*http.Client{"the manager's": nil, "its own": must(rest.HTTPClientFor(server.Config()))} {
		var changes journal
		mgr := must(bridge.NewManager(server.Config(), complete(ctrl.Options{Client: client.Options{FieldOwner: "shadow", HTTPClient: httpClient}}),
			informer.WithShadow(func(c informer.Change) { changes.add("%s %s %s", c.Verb, c.Resource, c.Key.Name) })))
		start(t, mgr)
		for _, v := range verbs {
			err := v.do(t.Context(), mgr.GetClient())
			if got := strings.Join(changes.take(), ", "); err != nil || got != v.change {
				t.Errorf("%s with %s HTTP client: got %q and the error %v, want %q", v.name, name, got, err, v.change)
			}
			if diff := cmp.Diff(before, versions()); diff != "" {
				t.Fatalf("%s (%s) with %s HTTP client changed the cluster:\n%s", v.name, v.change, name, diff)
			}
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAShadowManagerTakesNoLeaseAndSendsNoEvent(t *testing.T) {
	wipeAfter(t, eventKind, leaseKind)
	lead := func(name string, cfg *rest.Config, opts ...informer.ClientOption) {
		o := ctrl.Options{LeaderElection: true, LeaderElectionNamespace: web.Namespace, LeaderElectionID: "operator"}
		mgr := must(bridge.NewManager(cfg, complete(o), opts...))
		start(t, mgr)
		site := manifest(siteKind, web, "", "")
		mgr.GetEventRecorder(name).Eventf(site, nil, corev1.EventTypeNormal, "New", "Test", "By the new API")
		// Operators still use this deprecated method. The linter sees the deprecation only with an empty cache,
		// so no directive would suit every run.
		var old interface {
			GetEventRecorderFor(name string) record.EventRecorder
		} = mgr
		old.GetEventRecorderFor(name).Event(site, corev1.EventTypeNormal, "Old", "By the old API")
	}
	var requests journal
	cfg := server.Config()
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			requests.add("%s %s", req.Method, req.URL.Path)
			return next.RoundTrip(req)
		})
	})
	lead("shadow", cfg, informer.WithShadow(func(c informer.Change) { t.Errorf("reported %v", c) }))

	// An ordinary manager can take the Lease beside it, and its later Events show how long they take.
	lead("ordinary", server.Config())
	harness.Eventually(t, "the ordinary manager's Lease, and its Events with that of the election", func() error {
		return errorUnless(len(stored(leaseKind)) == 1 && len(stored(eventKind)) == 3)
	})
	if sent := requests.take(); len(sent) > 0 {
		t.Errorf("the shadow sent %q", sent)
	}
}
