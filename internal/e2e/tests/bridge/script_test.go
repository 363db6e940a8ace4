package bridge_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconq/reconq/internal/e2e/harness"
)

var (
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	classKind      = networkingv1.SchemeGroupVersion.WithKind("IngressClass") // It is cluster-scoped.
	scriptKinds    = []schema.GroupVersionKind{deploymentKind, siteKind, classKind}

	specs = map[schema.GroupVersionKind]string{
		deploymentKind: `{replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}`,
		siteKind:       `{replicas: 1}`,
		classKind:      `{controller: example.com/ingress}`,
	}
)

// A shape is a kind in one form: typed, unstructured or metadata.
type shape struct {
	kind schema.GroupVersionKind
	form string
}

var forms = []string{"typed", "unstructured", "metadata"}

func (s shape) String() string { return s.form + " " + s.kind.Kind }

func (s shape) object(key client.ObjectKey) (obj client.Object) {
	switch s.form {
	case "typed":
		obj = must(scheme.New(s.kind)).(client.Object)
	case "unstructured":
		obj = new(unstructured.Unstructured)
	default:
		obj = new(metav1.PartialObjectMetadata)
	}
	obj.GetObjectKind().SetGroupVersionKind(s.kind)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	return obj
}

func (s shape) list() (list client.ObjectList) {
	kind := s.kind.GroupVersion().WithKind(s.kind.Kind + "List")
	switch s.form {
	case "typed":
		return must(scheme.New(kind)).(client.ObjectList)
	case "unstructured":
		list = new(unstructured.UnstructuredList)
	default:
		list = new(metav1.PartialObjectMetadataList)
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	return list
}

// manifest returns a valid object with the labels "tier" and "team".
func manifest(kind schema.GroupVersionKind, key client.ObjectKey, tier, team string) *unstructured.Unstructured {
	u := shape{kind, "unstructured"}.object(key).(*unstructured.Unstructured)
	u.SetLabels(map[string]string{"tier": tier, "team": team})
	var spec map[string]any
	check(utilyaml.Unmarshal([]byte(specs[kind]), &spec))
	u.Object["spec"] = spec
	return u
}

// A script is one run of random steps on one manager.
type script struct {
	*transcript
	t        *testing.T
	ctx      context.Context
	random   *rand.Rand
	cache    cache.Cache
	client   client.Client
	watchers map[shape]*watcher
	resyncs  bool
}

// runScript returns every result and event, in an order that depends on the seed alone.
func runScript(t *testing.T, newManager newManager, o cache.Options, stream uint64) []string {
	wipeAfter(t, scriptKinds...)
	mgr := must(newManager(server.Config(), complete(ctrl.Options{
		Cache: o, Client: client.Options{FieldOwner: "script", Cache: &client.CacheOptions{Unstructured: true}},
	})))
	s := &script{
		transcript: newTranscript(o.DefaultUnsafeDisableDeepCopy == nil),
		t:          t, ctx: t.Context(), random: rand.New(rand.NewPCG(*seed, stream)),
		cache: mgr.GetCache(), client: mgr.GetClient(), watchers: map[shape]*watcher{}, resyncs: o.SyncPeriod != nil,
	}
	s.populate()
	for _, kind := range scriptKinds {
		for _, form := range forms {
			s.watch(shape{kind, form})
		}
	}
	s.get(shape{siteKind, "typed"}, client.ObjectKey{Namespace: "a", Name: "too-early"})
	start(t, mgr)
	for _, kind := range scriptKinds {
		s.catchUp(kind)
	}
	for range *steps {
		s.step()
	}
	if s.resyncs {
		s.awaitResyncs()
	}
	return s.lines
}

func pick[T any](s *script, from ...T) T { return from[s.random.IntN(len(from))] }

func (s *script) tier() string { return pick(s, "gold", "silver", "bronze") }
func (s *script) team() string { return pick(s, "red", "blue") }

func namespacesOf(kind schema.GroupVersionKind) []string {
	if kind == classKind {
		return []string{""}
	}
	return namespaces
}

func (s *script) populate() {
	for _, kind := range scriptKinds {
		for _, namespace := range namespacesOf(kind) {
			for _, name := range []string{"n0", "n1"} {
				check(admin.Create(s.ctx, manifest(kind, client.ObjectKey{Namespace: namespace, Name: name}, s.tier(), s.team())))
			}
			check(admin.Create(s.ctx, manifest(kind, client.ObjectKey{Namespace: namespace, Name: marker}, "none", "none")))
		}
	}
}

func (s *script) step() {
	sh := shape{pick(s, deploymentKind, deploymentKind, siteKind, siteKind, classKind), pick(s, forms...)}
	key := client.ObjectKey{Namespace: pick(s, namespacesOf(sh.kind)...), Name: pick(s, "n0", "n1", "n2")}
	switch n := s.random.IntN(100); {
	case n < 20:
		key.Namespace = pick(s, key.Namespace, key.Namespace, key.Namespace, "a", "")
		s.get(sh, key)
	case n < 50:
		s.list(sh)
	case n < 52:
		s.rewatch(sh, key)
	default:
		s.write(sh, key)
		s.catchUp(sh.kind, key.Namespace)
	}
}

func (s *script) get(sh shape, key client.ObjectKey) {
	obj := sh.object(client.ObjectKey{Name: "overwritten"})
	err := s.client.Get(s.ctx, key, obj)
	s.note("get %v %v: %s %s", sh, key, classOf(err), s.show(obj))
}

func (s *script) list(sh shape) {
	o := new(client.ListOptions).ApplyOptions([]client.ListOption{
		client.InNamespace(pick(s, "", "", "a", "b", "c")),
		pick[client.ListOption](s, client.MatchingLabels{}, client.MatchingLabels{}, client.MatchingLabels{"team": s.team()}, client.HasLabels{"tier"}),
	})
	if selected := pick(s, nil, nil, nil, client.MatchingFields{"tier": s.tier()}, client.MatchingFields{"labels": s.team()},
		client.MatchingFields{"tier": s.tier(), "labels": s.team()}, client.MatchingFields{"unindexed": "x"}); selected != nil {
		selected.ApplyToList(o)
	}
	read := func() (items []string, outcome string) {
		list := sh.list()
		err := s.client.List(s.ctx, list, o)
		objects := must(meta.ExtractList(list))
		slices.SortFunc(objects, func(a, b runtime.Object) int { return compareKeys(a.(client.Object), b.(client.Object)) })
		for _, obj := range objects {
			items = append(items, s.show(obj))
		}
		return items, fmt.Sprintf("%s, continue %q, version %q", classOf(err), list.GetContinue(), list.GetResourceVersion())
	}
	all, outcome := read()
	s.note("list %v in %q: %s %s", sh, o.Namespace, outcome, all)

	o.Limit = pick[int64](s, 1, 2, 5) // Neither side promises which objects a limit leaves.
	some, outcome := read()
	s.note("with the limit %d: %s, %d objects", o.Limit, outcome, len(some))
	if slices.ContainsFunc(some, func(item string) bool { return !slices.Contains(all, item) }) {
		s.t.Errorf("the limited list %s is no part of %s", some, all)
	}
}

// rewatch removes an informer, reads without it, and brings it back.
func (s *script) rewatch(sh shape, key client.ObjectKey) {
	check(s.cache.RemoveInformer(s.ctx, sh.object(key)))
	harness.Eventually(s.t, "the informer to stop", func() error { return errorUnless(s.watchers[sh].informer.IsStopped()) })
	s.get(sh, key)
	s.watch(sh)
	s.catchUp(sh.kind)
}

func (s *script) write(sh shape, key client.ObjectKey) {
	obj, c, ctx := sh.object(key), s.client, s.ctx
	whole := manifest(sh.kind, key, s.tier(), s.team())
	var err error
	verb := pick(s, "create", "create", "create", "dry run", "update", "update", "update", "stale update", "patch", "patch",
		"finalizer", "finalizer", "apply", "apply", "apply", "status", "scale", "delete", "delete", "delete all")
	switch verb {
	case "create", "dry run":
		check(runtime.DefaultUnstructuredConverter.FromUnstructured(whole.Object, obj))
		err = c.Create(ctx, obj, &client.CreateOptions{DryRun: map[string][]string{"dry run": {metav1.DryRunAll}}[verb]})
	case "update", "stale update":
		err = c.Get(ctx, key, obj)
		if err != nil {
			s.note("%s %v %v: the read gave %s", verb, sh, key, classOf(err))
			return
		}
		obj = obj.DeepCopyObject().(client.Object)
		obj.SetLabels(whole.GetLabels())
		obj.SetGenerateName("")
		if verb == "stale update" {
			obj.SetResourceVersion("1")
		}
		err = c.Update(ctx, obj)
	case "patch":
		err = c.Patch(ctx, obj, mergePatch(`{"metadata": {"labels": {"tier": %q}}}`, s.tier()))
	case "finalizer":
		err = c.Patch(ctx, obj, mergePatch(`{"metadata": {"finalizers": %s}}`, pick(s, "null", `["example.com/hold"]`)))
	case "apply":
		obj = whole
		err = c.Apply(ctx, client.ApplyConfigurationFromUnstructured(whole), &client.ApplyOptions{FieldManager: "applier", Force: new(pick(s, true, true, false))})
	case "status":
		err = c.Status().Patch(ctx, obj, mergePatch(`{"status": {"replicas": %d}}`, s.random.IntN(3)))
	case "scale":
		obj = shape{autoscalingv1.SchemeGroupVersion.WithKind("Scale"), "unstructured"}.object(key)
		err = c.SubResource("scale").Patch(ctx, whole, mergePatch(`{"spec": {"replicas": %d}}`, s.random.IntN(3)), client.WithSubResourceBody(obj))
	case "delete":
		err = c.Delete(ctx, obj)
	case "delete all":
		err = c.DeleteAllOf(ctx, obj, client.InNamespace(key.Namespace), client.MatchingLabels{"tier": s.tier()})
	}
	s.note("%s %v %v: %s %s", verb, sh, key, s.scrub(fmt.Sprint(err)), s.show(obj))
}
