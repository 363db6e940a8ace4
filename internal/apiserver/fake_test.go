package apiserver_test

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
	"testing"

	authv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	k8stesting "k8s.io/client-go/testing"

	"github.com/reconq/reconq/internal/apiserver"
)

func TestTheFakeRecordsTheActionsThatItsOwnClientWould(t *testing.T) {
	direct, behind := fake.NewClientset(), fake.NewClientset()
	serve(t, apiserver.Options{Fake: behind}, func(t *testing.T, f *fixture) {
		for _, maps := range []corev1client.ConfigMapInterface{direct.CoreV1().ConfigMaps(ns), f.maps} {
			must(maps.Create(t.Context(), configMap("a"), create))
			must(maps.Get(t.Context(), "a", get))
			must(maps.List(t.Context(), metav1.ListOptions{LabelSelector: "k=a"}))
			must(maps.Update(t.Context(), configMap("a", labelled), update))
			must(maps.Patch(t.Context(), "a", types.MergePatchType, []byte(`{}`), patch))
			check(maps.Delete(t.Context(), "a", remove))
		}
	})
	if got, want := behind.Actions(), direct.Actions(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	equal(t, "objects, once the server has gone", must(behind.CoreV1().ConfigMaps(ns).List(t.Context(), all)).Items, nil)
}

func TestAWatchOnTheFakeMissesNothingSinceTheListAndHonoursSelectors(t *testing.T) {
	clientset := fake.NewClientset(configMap("a", labelled), configMap("b", labelled), configMap("c"))
	serve(t, apiserver.Options{Fake: clientset}, func(t *testing.T, f *fixture) {
		opts := metav1.ListOptions{LabelSelector: "k=a"}
		equal(t, "listed", f.names(opts), []string{"a", "b"})
		opts.ResourceVersion = must(f.maps.List(t.Context(), opts)).ResourceVersion
		if !strings.HasPrefix(opts.ResourceVersion, "fake-") {
			t.Errorf("the list's version is %q", opts.ResourceVersion)
		}
		direct := clientset.CoreV1().ConfigMaps(ns)
		check(direct.Delete(t.Context(), "a", remove))
		w := f.watch(opts)
		must(direct.Update(t.Context(), configMap("b"), update))
		must(direct.Create(t.Context(), configMap("d"), create))
		saw(t, w, "DELETED a", "DELETED b")

		opts.AllowWatchBookmarks = true
		saw(t, f.watch(opts), "DELETED a", "BOOKMARK fake-5", "DELETED b", "BOOKMARK fake-6")
		refused(t, 422, errOf(f.maps.Watch(t.Context(), streamingList)))
	})
}

func TestAChangeDuringAListOfTheFakeIsSeenOnce(t *testing.T) {
	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	for name, listsFirst := range map[string]bool{"before the fake lists": false, "after the fake has listed": true} {
		t.Run(name, func(t *testing.T) {
			clientset := fake.NewClientset(configMap("deleted", labelled), configMap("leaves", labelled), configMap("stays", labelled))
			tracker := clientset.Tracker()
			clientset.PrependReactor("list", "configmaps", func(action k8stesting.Action) (bool, runtime.Object, error) {
				_, list, err := k8stesting.ObjectReaction(tracker)(action)
				check(tracker.Add(configMap("added", labelled)))
				check(tracker.Add(configMap("elsewhere", labelled, func(cm *corev1.ConfigMap) { cm.Namespace = "other" })))
				check(tracker.Update(resource, configMap("leaves"), ns))
				check(tracker.Delete(resource, ns, "deleted"))
				return listsFirst, list, err
			})
			serve(t, apiserver.Options{Fake: clientset}, func(t *testing.T, f *fixture) {
				list := must(f.maps.List(t.Context(), metav1.ListOptions{LabelSelector: "k=a"}))
				equal(t, "listed", namesIn(list), []string{"added", "stays"})
				w := f.watch(metav1.ListOptions{LabelSelector: "k=a", ResourceVersion: list.ResourceVersion})
				check(tracker.Add(configMap("later", labelled)))
				saw(t, w, "ADDED later")
			})
		})
	}
}

func TestABurstOnTheFakeOverflowsNothing(t *testing.T) {
	const burst = 1000
	clientset := fake.NewSimpleClientset()
	serve(t, apiserver.Options{Fake: clientset}, func(t *testing.T, f *fixture) {
		w := f.watch(all)
		for i := range burst {
			must(clientset.CoreV1().ConfigMaps(ns).Create(t.Context(), configMap(strconv.Itoa(i)), create))
		}
		equal(t, "events", len(drain(w)), burst)
		equal(t, "events of a new watch", len(drain(f.watch(all))), burst)
	})
}

func TestTheFakesReactorsAnswer(t *testing.T) {
	clientset := fake.NewClientset()
	serve(t, apiserver.Options{Fake: clientset}, func(t *testing.T, f *fixture) {
		answer := func(verb, resource string, obj runtime.Object, err error) {
			clientset.PrependReactor(verb, resource, func(k8stesting.Action) (bool, runtime.Object, error) { return true, obj, err })
		}
		answer("create", "configmaps", nil, apierrors.NewForbidden(corev1.Resource("configmaps"), "a", errors.New("no")))
		refused(t, 403, errOf(f.maps.Create(t.Context(), configMap("a"), create)))
		answer("list", "configmaps", nil, errors.New("plain"))
		refused(t, 500, errOf(f.maps.List(t.Context(), all)))
		answer("create", "tokenreviews", &authv1.TokenReview{Status: authv1.TokenReviewStatus{Authenticated: true}}, nil)
		equal(t, "review", must(f.typed.AuthenticationV1().TokenReviews().Create(t.Context(), &authv1.TokenReview{}, create)).Status.Authenticated, true)

		source := watch.NewFake()
		clientset.PrependWatchReactor("configmaps", k8stesting.DefaultWatchReactor(source, nil))
		w := f.watch(all)
		source.Add(configMap("scripted"))
		saw(t, w, "ADDED scripted")
		source.Stop()
		saw(t, w, "end")
	})
}

func TestTheFakeGetsAGeneratedNameAndNoDryRun(t *testing.T) {
	serve(t, apiserver.Options{Fake: fake.NewClientset()}, func(t *testing.T, f *fixture) {
		refused(t, 501, errOf(f.maps.Create(t.Context(), configMap("a"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})))
		created := f.add("", func(cm *corev1.ConfigMap) { cm.GenerateName = "web-" })
		equal(t, "length of the name", len(created.Name), 9)
		equal(t, "stored", f.names(all), []string{created.Name})
	})
}

func TestACRDIsServedBesideTheFake(t *testing.T) {
	clientset, opts := fake.NewClientset(configMap("a")), holding(partCRD)
	opts.Fake = clientset
	serve(t, opts, func(t *testing.T, f *fixture) {
		w := must(f.parts().Watch(t.Context(), all))
		defer w.Stop()
		invalid(t, errOf(f.parts().Create(t.Context(), part(""), create)), "spec.size")
		a := must(f.parts().Create(t.Context(), part("size: S"), create))
		a.SetLabels(map[string]string{"k": "v"})
		must(f.parts().Update(t.Context(), a, update))
		refused(t, 409, errOf(f.parts().Update(t.Context(), a, update)))
		saw(t, w, "ADDED a", "MODIFIED a")
		equal(t, "ConfigMaps", f.names(all), []string{"a"})
		equal(t, "actions", len(clientset.Actions()), 1)
	})
}

func TestDeleteCollectionOnTheFakeDeletesWhatItSelectsUnlessAReactorAnswers(t *testing.T) {
	clientset := fake.NewClientset(configMap("a", labelled), configMap("b"))
	serve(t, apiserver.Options{Fake: clientset}, func(t *testing.T, f *fixture) {
		check(f.typed.CoreV1().ConfigMaps("other").DeleteCollection(t.Context(), remove, all))
		check(f.maps.DeleteCollection(t.Context(), remove, metav1.ListOptions{LabelSelector: "k=a"}))
		clientset.PrependReactor("delete-collection", "*", func(k8stesting.Action) (bool, runtime.Object, error) { return true, nil, nil })
		check(f.maps.DeleteCollection(t.Context(), remove, all))
		equal(t, "left", f.names(all), []string{"b"})
	})
}
