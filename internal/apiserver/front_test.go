package apiserver_test

import (
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"

	authv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/restmapper"

	"github.com/reconq/reconq/internal/apiserver"
)

func TestDiscoveryGivesPluralsAndScopes(t *testing.T) {
	serve(t, withWidgets, func(t *testing.T, f *fixture) {
		mapper := restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(f.typed.Discovery())))
		for kind, want := range map[string]string{
			"Endpoints":                           "v1 endpoints namespace",
			"Node":                                "v1 nodes root",
			"NetworkPolicy.networking.k8s.io":     "v1 networkpolicies namespace",
			"IngressClass.networking.k8s.io":      "v1 ingressclasses root",
			"HorizontalPodAutoscaler.autoscaling": "v2 horizontalpodautoscalers namespace",
			"Widget.example.com":                  "v1 widgets namespace",
		} {
			m := must(mapper.RESTMapping(schema.ParseGroupKind(kind)))
			equal(t, kind, m.Resource.Version+" "+m.Resource.Resource+" "+string(m.Scope.Name()), want)
		}
	})
}

func TestTheVersionIsThatOfTheServerWhichIsModelled(t *testing.T) {
	serve(t, withWidgets, func(t *testing.T, f *fixture) {
		v := must(f.typed.Discovery().ServerVersion())
		equal(t, "version", []string{v.Major, v.Minor, v.GitVersion}, []string{"1", "34", "v1.34.0+reconq"})
	})
}

func TestTheAnswerIsInTheFirstAcceptedFormatThatTheResourceHas(t *testing.T) {
	const proto, json, partial = "application/vnd.kubernetes.protobuf", "application/json", ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	serve(t, withWidgets, func(t *testing.T, f *fixture) {
		for _, tc := range []struct {
			path, accept, want string
			code               int
		}{
			{"/api/v1/pods", "", json, 200},
			{"/api/v1/pods", proto + "," + json, proto, 200},
			{"/api/v1/pods?watch=true", proto, proto + ";stream=watch", 200},
			{"/api/v1/pods", json + ";as=Table;g=meta.k8s.io;v=v1", json, 406},
			{"/apis/example.com/v1/widgets", proto + "," + json, json, 200},
			{"/apis/example.com/v1/widgets", proto + partial, proto, 200},
			{"/apis/example.com/v1/widgets", proto, json, 406},
			{"/api/v1/widgets", "", json, 404},
			{"/apis/example.com/v2/widgets", "", "text/plain; charset=utf-8", 404},
		} {
			req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, tc.path, nil))
			req.Header.Set("Accept", tc.accept)
			resp, err := f.RoundTrip(req)
			check(err)
			check(resp.Body.Close())
			equal(t, tc.path+" as "+tc.accept, []any{resp.StatusCode, resp.Header.Get("Content-Type")}, []any{tc.code, tc.want})
		}
	})
}

func TestTheMetadataClientGetsListsAndWatches(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		a := f.add("a", labelled)
		client := metadata.NewForConfigOrDie(f.Config()).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(ns)
		equal(t, "got", must(client.Get(t.Context(), "a", get)).ObjectMeta, a.ObjectMeta)
		equal(t, "listed", must(client.List(t.Context(), all)).Items[0].ObjectMeta, a.ObjectMeta)
		w := must(client.Watch(t.Context(), streamingList))
		defer w.Stop()
		saw(t, w, "ADDED a", "BOOKMARK "+a.ResourceVersion)
	})
}

func TestWhatIsNotSupportedIsRefused(t *testing.T) {
	serve(t, plain, func(t *testing.T, f *fixture) {
		refused(t, 501, errOf(f.typed.CoreV1().Pods(ns).UpdateResize(t.Context(), "a", &corev1.Pod{ObjectMeta: configMap("a").ObjectMeta}, update)))
		refused(t, 501, errOf(f.typed.AuthenticationV1().TokenReviews().Create(t.Context(), &authv1.TokenReview{}, create)))
		refused(t, 501, f.typed.CoreV1().RESTClient().Get().Resource("configmaps").Param("shardSelector", "x").Do(t.Context()).Error())
		huge := configMap("a", func(cm *corev1.ConfigMap) { cm.Data = map[string]string{"k": strings.Repeat("x", 3<<20)} })
		refused(t, 413, errOf(f.maps.Create(t.Context(), huge, create)))
		f.Close()
		if _, err := f.maps.List(t.Context(), all); err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("after Close got %v", err)
		}
	})
}

func TestAFaultFailsWhatItMatchesForACountOrUntilLifted(t *testing.T) {
	var writes []string
	opts := apiserver.Options{OnWrite: func(w apiserver.Write) { writes = append(writes, w.String()) }}
	serve(t, opts, func(t *testing.T, f *fixture) {
		must(f.Fail(apiserver.Fault{Resource: "pods/status"}))
		must(f.Fail(apiserver.Fault{Namespace: "other"}))
		must(f.Fail(apiserver.Fault{Verb: "create", Resource: "configmaps", Name: "b", Times: 2}))
		f.add("a")
		refused(t, 500, errOf(f.maps.Create(t.Context(), configMap("b"), create)))
		refused(t, 500, errOf(f.maps.Create(t.Context(), configMap("b"), create)))
		f.add("b")

		lift := must(f.Fail(apiserver.Fault{Err: syscall.ECONNREFUSED}))
		if err := f.maps.Delete(t.Context(), "a", remove); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v, want a refused connection", err)
		}
		lift()
		equal(t, "stored", f.names(all), []string{"a", "b"})
		equal(t, "writes", writes, []string{
			"create configmaps default/a",
			"create configmaps default/b: 500",
			"create configmaps default/b: 500",
			"create configmaps default/b",
			"delete configmaps default/a: no response",
		})

		must(f.Fail(apiserver.Fault{Verb: "list", Err: apierrors.NewTooManyRequests("later", 0)}))
		refused(t, 429, errOf(f.maps.Watch(t.Context(), streamingList)))
		saw(t, f.watch(all), "ADDED a", "ADDED b")
	})
}
