package conformance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/e2e/harness"
	"github.com/reconq/reconq/queue"
)

// BenchmarkControllerTest times one whole test: start a server and a controller,
// create an object, wait for the reconcile, check its result, and stop both.
//
// With -benchtime=1x, the cluster's time includes loading the built-in types'
// schemas, which a process does once.
func BenchmarkControllerTest(b *testing.B) {
	b.Run("informertest", func(b *testing.B) {
		for b.Loop() {
			t := &iteration{TB: b}
			cluster := informertest.NewCluster(t)
			client := cluster.Client()
			cluster.Run(client, newMirror(client))
			createParent(b, client)
			cluster.Settle()
			checkChild(b, client)
			t.end()
		}
	})
	b.Run("informertest with RBAC and a CRD of 500 kB", func(b *testing.B) {
		file := filepath.Join(b.TempDir(), "deploy.yaml")
		check(os.WriteFile(file, []byte(mirrorRights+largeCRD(500_000)), 0o600))
		test := func() {
			t := &iteration{TB: b}
			cluster := informertest.NewCluster(t, informertest.WithFiles(file))
			client, admin := must(informer.NewClient(cluster.ConfigAs("default", "mirror"))), cluster.Client()
			cluster.Run(client, newMirror(client))
			createWidget(b, cluster)
			createParent(b, admin)
			cluster.Settle()
			checkChild(b, admin)
			t.end()
		}
		test() // The first in a process parses the CRD.
		for b.Loop() {
			test()
		}
	})
	// It waits on an event, and kills the server, to charge envtest no more than it must.
	b.Run("envtest", func(b *testing.B) {
		for b.Loop() {
			t := &iteration{TB: b}
			server := harness.Start(t, harness.Listing)
			client := must(informer.NewClient(server.Config()))
			ctx, stop := context.WithTimeout(b.Context(), harness.Patience)
			informer.New[*corev1.Secret](client).AddEventHandler(handler.ObjectHandler(func(secret *corev1.Secret) {
				if secret.Name == parent.Name {
					stop()
				}
			}))
			q := newMirror(client)
			createParent(b, client)
			check(client.Run(ctx, q))
			stop()
			checkChild(b, client)
			t.end()
		}
	})
}

const mirrorRights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: mirror}
rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: [list, watch, create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: mirror}
roleRef: {kind: ClusterRole, name: mirror}
subjects: [{kind: ServiceAccount, namespace: default, name: mirror}]
---`

// largeCRD returns widgetCRD with enough further fields in its spec to have the given size.
func largeCRD(size int) string {
	crd := []byte(widgetCRD)
	for i := 0; len(crd) < size; i++ {
		crd = fmt.Appendf(crd, `              field%d:
                description: A group of settings, with a description of the length that a generated CRD gives to most of its fields.
                type: object
                properties:
                  name: {type: string, maxLength: 63, pattern: '^[a-z]+$', description: The name of the thing that is referred to.}
                  port: {type: integer, minimum: 1, default: 80, description: The port on which that thing listens.}
`, i)
	}
	return string(crd)
}

func createWidget(b *testing.B, cluster *informertest.Cluster) {
	var widget object
	check(widget.UnmarshalJSON([]byte(`{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"field1": {"name": "a"}}}`)))
	resource := dynamic.NewForConfigOrDie(cluster.Config()).Resource(widget.GroupVersionKind().GroupVersion().WithResource("widgets"))
	must(resource.Namespace("default").Create(b.Context(), &widget, metav1.CreateOptions{}))
}

// The server makes the system namespace first, before it reports that it is ready.
var parent = types.NamespacedName{Namespace: metav1.NamespaceSystem, Name: "parent"}

// newMirror returns a controller that gives the parent a Secret of its name.
func newMirror(client *informer.Client) informer.Runner {
	maps, secrets := informer.New[*corev1.ConfigMap](client), informer.New[*corev1.Secret](client)
	q := queue.New("mirror", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
		if secret, err := secrets.Fetch(ctx, key); secret != nil || err != nil || key != parent {
			return err
		}
		_, err := secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
		return err
	}))
	maps.AddEventHandler(handler.ObjectHandler(q.AddObject))
	return q
}

func createParent(b *testing.B, client *informer.Client) {
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: parent.Namespace, Name: parent.Name}}
	must(informer.NewWriter[*corev1.ConfigMap](client).Create(b.Context(), cm))
}

func checkChild(b *testing.B, client *informer.Client) {
	if must(informer.NewWriter[*corev1.Secret](client).GetLive(b.Context(), parent)) == nil {
		b.Fatal("the controller made no Secret")
	}
}

// An iteration is a test whose clean-ups run, and are timed, within a benchmark.
type iteration struct {
	testing.TB
	cleanups []func()
}

func (t *iteration) Cleanup(f func()) {
	f = sync.OnceFunc(f)
	t.cleanups = append(t.cleanups, f)
	t.TB.Cleanup(f) // in case the iteration fails
}

func (t *iteration) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
