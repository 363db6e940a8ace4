package bridge_test

import (
	"flag"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	seed  = flag.Uint64("seed", 1, "of the script that both sides run")
	steps = flag.Int("steps", 300, "in that script")
)

func TestTheBridgeGivesWhatControllerRuntimeGives(t *testing.T) {
	notBronze := must(labels.Parse("tier!=bronze"))
	mark := func(obj any) (any, error) {
		obj.(client.Object).SetGenerateName("transformed")
		return obj, nil
	}
	for n, c := range []struct {
		name    string
		options cache.Options
	}{
		{"defaults", cache.Options{}},
		{"namespaces and resyncs", cache.Options{
			DefaultNamespaces: map[string]cache.Config{"a": {}, "b": {LabelSelector: notBronze}},
			DefaultTransform:  cache.TransformStripManagedFields(),
			SyncPeriod:        new(1200 * time.Millisecond),
		}},
		{"by object", cache.Options{
			DefaultLabelSelector:        notBronze,
			ReaderFailOnMissingInformer: true,
			ByObject: map[client.Object]cache.ByObject{
				&Site{}: {Label: labels.Everything(), Field: fields.OneTermNotEqualSelector("metadata.name", "n0"), Transform: mark},
				&appsv1.Deployment{}: {Namespaces: map[string]cache.Config{
					"a": {Transform: mark}, cache.AllNamespaces: {LabelSelector: labels.Everything()},
				}},
			},
		}},
		{"no copies", cache.Options{DefaultUnsafeDisableDeepCopy: new(true)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var want, got []string
			t.Run("controller-runtime", func(t *testing.T) { want = runScript(t, ctrl.NewManager, c.options, uint64(n)) })
			t.Run("bridge", func(t *testing.T) { got = runScript(t, bridged, c.options, uint64(n)) })
			for i := range min(len(want), len(got)) {
				if got[i] != want[i] {
					t.Fatalf("after\n%s\n\nthe bridge gave\n%s\n\nand controller-runtime\n%s", strings.Join(want[max(i-3, 0):i], "\n"), got[i], want[i])
				}
			}
			if len(got) != len(want) {
				t.Fatalf("the bridge gave %d results and events, and controller-runtime %d", len(got), len(want))
			}
			t.Logf("%d results and events are the same", len(got))
		})
	}
}
