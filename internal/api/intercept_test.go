package api

import (
	"bytes"
	"net/http"
	"net/url"
	"path"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

func FuzzARouteNamesTheWholePath(f *testing.F) {
	for _, seed := range []string{
		"/api/v1/nodes", "/api/v1/namespaces/a", "/api/v1/namespaces/a/finalize", "/api/v1/namespaces/a/pods/b/proxy/c/",
		"/apis/apps/v1/namespaces/a/deployments/b/scale", "/apis/apps/v1", "/api/v1/pods/../nodes", "//", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		r, ok := ParseRoute(&url.URL{Path: "/prefix/"}, &url.URL{Path: "/prefix" + given})
		if !ok {
			return
		}
		rebuilt := pathOf(r.GroupVersion)
		if r.Key.Namespace != "" {
			rebuilt = path.Join(rebuilt, "namespaces", r.Key.Namespace)
		}
		if rebuilt = path.Join(rebuilt, r.Plural, r.Key.Name, r.Subresource); rebuilt != path.Clean(given) {
			t.Errorf("%q was read as %q", given, rebuilt)
		}
	})
}

func FuzzADeleteIsMadeADryRunOrRefused(f *testing.F) {
	proto, _ := Wrap(metav1.SchemeGroupVersion.WithKind("DeleteOptions"), metav1.NewDeleteOptions(5))
	f.Add("application/vnd.kubernetes.protobuf", proto)
	for _, body := range []string{`{}`, `null`, ` `, `{"dryRun":[],"dryRun":null}`, `{"DryRun":["All"]}`} {
		f.Add("application/json; charset=utf-8", []byte(body))
	}
	f.Fuzz(func(t *testing.T, contentType string, body []byte) {
		req, _ := http.NewRequest(http.MethodDelete, "/api/v1/nodes/a?dryRun=", bytes.NewReader(body))
		req.Header.Set("Content-Type", contentType)
		w, err := Intercept(Route{}, req)
		if err != nil || w.SetDryRun() != nil {
			return
		}
		var sent metav1.DeleteOptions
		if len(w.Body) == 0 {
			sent.DryRun = w.Request.URL.Query()["dryRun"]
		} else if err := json.Unmarshal(w.Body, &sent); err != nil || w.ContentType() != "application/json" {
			t.Fatalf("the body is %q, as %s", w.Body, w.ContentType())
		}
		if len(sent.DryRun) != 1 || sent.DryRun[0] != metav1.DryRunAll {
			t.Errorf("the server would read %q from %q", sent.DryRun, w.Body)
		}
	})
}
