package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

var (
	configMaps   = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	deployments  = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	roles        = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}
	roleBindings = roles.GroupVersion().WithResource("rolebindings")
	clusterRoles = roles.GroupVersion().WithResource("clusterroles")
	widgets      = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
)

const widgetCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com, labels: {addonmanager.kubernetes.io/mode: Reconcile}}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

// addon returns a Reconcile manifest. name may be "namespace/name".
func addon(apiVersion, kind, name string, body ...string) string {
	if namespace, short, ok := strings.Cut(name, "/"); ok {
		name = short + ", namespace: " + namespace
	}
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {%s: Reconcile}}\n%s\n",
		apiVersion, kind, name, modeLabel, strings.Join(body, "\n"))
}

func configMap(name string) string { return addon("v1", "ConfigMap", name, "data: {value: shipped}") }

func ensured(manifest string) string {
	return strings.ReplaceAll(manifest, reconcileMode, ensureExistsMode)
}

func must[T any](v T, err error) T {
	succeed(err)
	return v
}

func succeed(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

// rights are those of rbac.yaml, and what its comment says to add for the tests' other kinds.
var rights = informertest.WithFiles("rbac.yaml", "testdata/rbac.yaml")

// A rig is a cluster and a folder, on virtual time.
type rig struct {
	*informertest.Cluster
	options
	t    *testing.T
	user dynamic.Interface
}

func withRig(t *testing.T, test func(*rig), opts ...informertest.Option) {
	synctest.Test(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, append(opts, rights)...)
		o := options{dir: filepath.Join(t.TempDir(), "addons"), period: time.Hour, settle: 3 * time.Second}
		test(&rig{cluster, o, t, dynamic.NewForConfigOrDie(cluster.Config())})
	})
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) save(name string, documents ...string) {
	succeed(os.MkdirAll(filepath.Dir(r.path(name)), 0o700), os.WriteFile(r.path(name), []byte(strings.Join(documents, "")), 0o600))
}

func (r *rig) remove(name string) { succeed(os.RemoveAll(r.path(name))) }

func (r *rig) account() *rest.Config { return r.ConfigAs("reconq-examples", "addonmanager") }

// start runs a manager, wired as main wires it, and lets it do its first work.
func (r *rig) start() (stop func()) {
	o := r.options
	stop = r.Start(func(ctx context.Context) error { return reconq.Run(ctx, r.account(), "addonmanager", o.setup) })
	r.wait()
	r.TakeWrites()
	return stop
}

// wait is long enough for the folder to settle and for a few retries.
func (r *rig) wait() {
	time.Sleep(time.Minute)
	synctest.Wait()
}

// runOnce is -once. It returns the log.
func (r *rig) runOnce(ctx context.Context) (string, error) {
	logger := ktesting.NewLogger(r.t, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
	o := r.options
	o.once = true
	err := reconq.Run(klog.NewContext(ctx, logger), r.account(), "addonmanager", o.setup)
	return logger.GetSink().(ktesting.Underlier).GetBuffer().String(), err
}

func (r *rig) expectOnce(succeeds bool, logged ...string) string {
	r.t.Helper()
	log, err := r.runOnce(r.t.Context())
	if succeeds != (err == nil) {
		r.t.Errorf("-once returned %v", err)
	}
	for _, text := range logged {
		if !strings.Contains(log, text) {
			r.t.Errorf("the log lacks %q", text)
		}
	}
	return log
}

// client is the user's, for the default namespace if the resource has namespaces.
func (r *rig) client(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	if resource == clusterRoles {
		return r.user.Resource(resource)
	}
	return r.user.Resource(resource).Namespace("default")
}

// get returns nil if there is no such object.
func (r *rig) get(resource schema.GroupVersionResource, name string) *object {
	obj, err := r.client(resource).Get(r.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return must(obj, err)
}

func (r *rig) edit(resource schema.GroupVersionResource, name, patch string) {
	must(r.client(resource).Patch(r.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
}

func (r *rig) expectField(resource schema.GroupVersionResource, name, path string, want any) {
	r.t.Helper()
	r.wait()
	obj := r.get(resource, name)
	if obj == nil {
		r.t.Fatalf("%s %s does not exist", resource.Resource, name)
	}
	got, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s of %s (-want +got):\n%s", path, name, diff)
	}
}

// expectDeletes checks the deletes since the last call, as "configmaps default/a".
func (r *rig) expectDeletes(want ...string) {
	r.t.Helper()
	r.wait()
	var got []string
	for _, write := range r.TakeWrites() {
		if what, ok := strings.CutPrefix(write, "delete "); ok {
			got = append(got, what)
		}
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("deletes (-want +got):\n%s", diff)
	}
}
