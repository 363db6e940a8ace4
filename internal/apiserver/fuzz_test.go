package apiserver_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconq/reconq/internal/apiserver"
)

// FuzzRequest checks that any request gets an answer, that one which is refused
// changes nothing, and that one which is accepted leaves the objects readable.
func FuzzRequest(f *testing.F) {
	const (
		maps   = "/api/v1/namespaces/default/configmaps"
		pod    = "/api/v1/namespaces/default/pods/a"
		custom = "/apis/example.com/v1/namespaces/default/widgets"
		crds   = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
		proto  = runtime.ContentTypeProtobuf
	)
	typed := configMap("b")
	typed.APIVersion, typed.Kind = "v1", "ConfigMap"
	for _, seed := range [][5]string{
		{"GET", "/apis/example.com/v1"},
		{"GET", maps + "?limit=1&labelSelector=k+in+(a)&fieldSelector=metadata.name%3Da&continue=e30", proto},
		{"GET", maps + "?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1", proto},
		{"GET", custom + "?watch=1&resourceVersion=2", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"},
		{"POST", maps, proto, proto, string(must(runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), typed)))},
		{"POST", custom + "?dryRun=All", "", "", `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"generateName":"a"}}`},
		{"POST", custom, "", "", `null`},
		{"POST", pod + "/eviction", "", "", `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"a"},"deleteOptions":{}}`},
		{"PUT", pod + "/status", "", "application/yaml", "{metadata: {name: a}, status: {phase: Failed}}"},
		{"PATCH", maps + "/a", "", "application/json-patch+json", `[{"op":"copy","from":"/metadata","path":"/data"},{"op":"add","path":"","value":null}]`},
		{"PATCH", pod, "", "application/strategic-merge-patch+json", `{"spec":{"containers":[{"name":"c","$patch":"delete"}]}}`},
		{"PATCH", custom + "/a", "", "application/merge-patch+json", `{"metadata":{"ownerReferences":[{"uid":"a"}]},"items":[1]}`},
		{"PATCH", custom + "/a?fieldManager=m&force=true", "", "application/apply-patch+yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: [1]}"},
		{"PATCH", crds + "/widgets.example.com", "", "application/merge-patch+json", `{"spec":{"scope":"Cluster","names":{"kind":"Other"}}}`},
		{"DELETE", maps + "/a?gracePeriodSeconds=1", "", "", `{"propagationPolicy":"Foreground","preconditions":{"uid":"a"}}`},
		{"DELETE", crds + "?labelSelector=!k"},
	} {
		f.Add(false, seed[0], seed[1], seed[2], seed[3], []byte(seed[4]))
		f.Add(true, seed[0], seed[1], seed[2], seed[3], []byte(seed[4]))
	}

	f.Fuzz(func(t *testing.T, overFake bool, method, target, accept, contentType string, body []byte) {
		req, err := http.NewRequestWithContext(t.Context(), method, target, bytes.NewReader(body))
		if err != nil {
			t.Skip("no client could send it")
		}
		req.Header = http.Header{"Accept": {accept}, "Content-Type": {contentType}}

		opts := apiserver.Options{Objects: []runtime.Object{configMap("a", finalized), &corev1.Pod{ObjectMeta: configMap("a").ObjectMeta}}}
		if overFake {
			opts.Fake = fake.NewSimpleClientset()
		} else {
			a := widget("a", "")
			a.SetNamespace(ns)
			opts.Objects = append(opts.Objects, object(widgetCRD), a)
		}
		s := must(apiserver.New(opts))
		defer s.Close()
		state := func() (lists []string) {
			for _, path := range []string{"/api/v1/configmaps", "/api/v1/pods", "/apis/example.com/v1/widgets"} {
				list := must(http.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
				list.Header.Set("Accept", proto+";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
				resp, err := s.RoundTrip(list)
				check(err)
				lists = append(lists, string(must(io.ReadAll(resp.Body))))
				check(resp.Body.Close())
				if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound {
					t.Fatalf("listing %s: %q", path, lists[len(lists)-1])
				}
			}
			return lists
		}

		state() // over a fake, the first lists move the version on
		before := state()
		resp, err := s.RoundTrip(req)
		check(err)
		defer resp.Body.Close()
		after := state()
		s.Close() // ends a watch
		must(io.ReadAll(resp.Body))
		if resp.StatusCode >= http.StatusBadRequest && req.Method != http.MethodGet {
			equal(t, "objects after a "+resp.Status, after, before)
		}
	})
}
