package informer_test

import (
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestAnInformerThatMayListButNotWatchFollowsTheServer(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.put(r.configMap("a"))
		r.dropRights()
		r.grant(r.namespace, "list")
		maps := watch[*corev1.ConfigMap](r)
		events := record(maps)
		r.start()
		r.remove("a")
		r.expect(events, "add a", "delete a: Gone")
		r.await("Err and the log name the missing right", func() bool {
			return apierrors.IsForbidden(maps.Err()) && strings.Contains(strings.Join(r.logs.all(), ""), "grant the verb watch")
		})
	})
}

func TestARelistShowsTheDefaultThatACRDHasGained(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.installWidgets()
		r.putWidget("a", "{size: 1}")
		widgets := informer.NewDynamic(r.client, r.widgets(), informer.Filter[*unstructured.Unstructured]{})
		r.start()
		version := must(widgets.Get(r.key("a")))(t).GetResourceVersion()

		// A read gets the defaults of the version in which the object is stored.
		const patch = `[{"op":"add","path":"/spec/versions/1/schema/openAPIV3Schema/properties","value":{"colour":{"type":"string","default":"red"}}}]`
		must(r.crds().Patch(r.ctx, r.crdName(), types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))(t)
		r.proxy.Fail(func(req *http.Request) int {
			if harness.IsWatch(req) && !req.URL.Query().Has("sendInitialEvents") {
				return http.StatusGone
			}
			return 0
		})
		r.await("the cache has the default", func() bool {
			r.proxy.CutWatches()
			return must(widgets.Get(r.key("a")))(t).Object["colour"] == "red"
		})
		equal(t, "the version", must(widgets.Get(r.key("a")))(t).GetResourceVersion(), version)
	})
}
