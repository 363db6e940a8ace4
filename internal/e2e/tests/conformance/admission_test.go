package conformance

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/reconq/reconq/informer/informertest"
	"github.com/reconq/reconq/internal/e2e/harness"
)

// mutatePart and checkPart are a real server's webhooks, and the test cluster's hooks. They act only on
// an object with the label "hook".

func mutatePart(a informertest.Admission) error {
	set := func(value any, path ...string) error {
		return unstructured.SetNestedField(a.Object.Object, value, path...)
	}
	switch a.Object.GetLabels()["hook"] {
	case "add":
		count, _, _ := unstructured.NestedInt64(a.Object.Object, "spec", "limits", "count")
		return errors.Join(set(count, "spec", "replicas"), set(map[string]any{}, "spec", "byName", "a"), set(int64(7), "status", "ready"))
	case "stray":
		return set("x", "spec", "unknown")
	case "break":
		return set("XL", "spec", "size")
	case "mend":
		return set("S", "spec", "size")
	case "refuse-early":
		return errors.New("no")
	}
	return nil
}

func checkPart(a informertest.Admission) error {
	if size, _, _ := unstructured.NestedString(a.Object.Object, "spec", "size"); a.Object.GetLabels()["hook"] != "" && size != "S" {
		return errors.New("only S will do")
	}
	return nil
}

func webhookOf(hook func(informertest.Admission) error) http.Handler {
	return &admission.Webhook{Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
		obj := new(object)
		check(obj.UnmarshalJSON(req.Object.Raw))
		if err := hook(informertest.Admission{Object: obj}); err != nil {
			return admission.Denied(err.Error())
		}
		return admission.PatchResponseFromRaw(req.Object.Raw, must(json.Marshal(obj)))
	})}
}

func webhooks(s *session) {
	s.install(partCRD, parts)
	for kind, hook := range map[string]func(informertest.Admission) error{"Mutating": mutatePart, "Validating": checkPart} {
		server := httptest.NewTLSServer(webhookOf(hook))
		defer server.Close()
		authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		path := "/apis/admissionregistration.k8s.io/v1/" + strings.ToLower(kind) + "webhookconfigurations"
		s.exchange(http.MethodPost, path, "", fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: $NS},
 webhooks: [{name: parts.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: '%s', caBundle: %s},
 objectSelector: {matchExpressions: [{key: hook, operator: Exists}]},
 rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [parts, parts/status]}]}]}`, kind, server.URL, authority))
		defer s.exchange(http.MethodDelete, path+"/$NS", "", "")
	}
	part := func(name, hook, size string) string {
		return fmt.Sprintf("{%s, metadata: {name: %s, labels: {hook: %s}}, spec: {size: %s}}", partKind, name, hook, size)
	}
	harness.Eventually(s.t, "both webhooks are called", func() error {
		early, _ := s.exchange(http.MethodPost, parts+"?dryRun=All", "", part("a", "refuse-early", "S"))
		late, _ := s.exchange(http.MethodPost, parts+"?dryRun=All", "", part("a", "pass", "M"))
		if early != http.StatusForbidden || late != http.StatusForbidden {
			return fmt.Errorf("the answers are %d and %d", early, late)
		}
		return nil
	})

	s.only, s.explain = []string{"metadata.generation", "metadata.resourceVersion", "metadata.managedFields", "spec", "status"}, true
	for _, c := range [][2]string{{"refuse-early", "L"}, {"break", "S"}, {"mend", "L"}, {"pass", "L"}, {"pass", "M"}} {
		s.post(parts+"?dryRun=All", "%s", part("a", c[0], c[1]))
	}
	s.post(parts, "%s", part("stray", "stray", "S"))
	s.post(parts, "%s", part("a", "add", "S"))
	s.post(parts, "%s", part("a", "pass", "M"))
	s.patch(parts+"/a", mergePatch, "{spec: {limits: {count: 5}}}")
	s.patch(parts+"/a", mergePatch, "{spec: {byName: null}}")
	s.patch(parts+"/a/status", mergePatch, "{status: {replicas: 1}}")
	s.patch(parts+"/a", mergePatch, "{spec: {size: M}}")
	s.patch(parts+"/a", mergePatch, "{metadata: {resourceVersion: '1', labels: {hook: refuse-early}}}")
	s.patch(parts+"/b?fieldManager=m", applyPatch, "%s", part("b", "mend", "M"))
	s.patch(parts+"/b?fieldManager=m", applyPatch, "%s", part("b", "mend", "M"))
	time.Sleep(time.Second) // A manager's time, which is in seconds, would now change.
	s.patch(parts+"/b?fieldManager=m", applyPatch, "%s", part("b", "mend", "M"))
}
