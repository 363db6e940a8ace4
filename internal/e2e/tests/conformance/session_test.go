package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const (
	jsonType     = runtime.ContentTypeJSON
	protobufType = runtime.ContentTypeProtobuf

	mergePatch     = "application/merge-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	jsonPatch      = "application/json-patch+json"
	applyPatch     = "application/apply-patch+yaml"

	// In a path or a body, $NS is the session's namespace.
	configMaps = "/api/v1/namespaces/$NS/configmaps"
	widgets    = "/apis/example.com/v1/namespaces/$NS/widgets"
	crds       = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

	configMapKind = "apiVersion: v1, kind: ConfigMap"
	widgetKind    = "apiVersion: example.com/v1, kind: Widget"
)

// both are a built-in and a custom resource that a real server does not default.
var both = []struct{ path, kind string }{{configMaps, configMapKind}, {widgets, widgetKind}}

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    selectableFields: [{jsonPath: .spec.colour}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          data: {type: object, additionalProperties: {type: string}}
          status: {type: object, additionalProperties: {type: string}}
          spec:
            type: object
            properties:
              colour: {type: string}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}}}
`

var scheme = runtime.NewScheme()

func init() {
	check(clientscheme.AddToScheme(scheme))
	check(metav1.AddMetaToScheme(scheme))
}

type object = unstructured.Unstructured

// A session talks to one server over plain HTTP, and notes all that it sees.
type session struct {
	t         *testing.T
	client    *http.Client
	configAs  func(namespace, account string) *rest.Config
	host      string
	namespace string
	format    string // for built-in types
	accept    string
	// only, if set, lists the dotted paths to note of each object. It is for
	// kinds that a real server fills with defaults.
	only []string
	// explain notes the fields that a refusal names, and quote its causes word for word.
	explain, quote bool

	warnings []string // of the last answer
	aliases  map[string]string
	seen     []string
}

func newSession(t *testing.T, server apiServer, namespace, format string) *session {
	cfg := server.Config()
	s := &session{
		t: t, configAs: server.ConfigAs, client: must(rest.HTTPClientFor(cfg)), host: strings.TrimSuffix(cfg.Host, "/"),
		namespace: namespace, format: format, accept: format + "," + jsonType,
	}
	s.aliases = map[string]string{}
	s.post("/api/v1/namespaces", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	s.post(accounts, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	s.install(widgetCRD, widgets)
	s.aliases, s.seen = map[string]string{}, nil
	return s
}

// install creates a CRD unless an earlier session has, and waits until it serves path.
func (s *session) install(crd, path string) {
	s.exchange(http.MethodPost, crds, "", crd)
	s.await(path, http.StatusOK)
}

func (s *session) get(path string) *object { return s.do(http.MethodGet, path, "", "") }

func (s *session) post(path, body string, args ...any) *object {
	return s.do(http.MethodPost, path, "", fmt.Sprintf(body, args...))
}

func (s *session) put(path, body string, args ...any) *object {
	return s.do(http.MethodPut, path, "", fmt.Sprintf(body, args...))
}

func (s *session) patch(path, patchType, body string, args ...any) *object {
	return s.do(http.MethodPatch, path, patchType, fmt.Sprintf(body, args...))
}

func (s *session) delete(path, options string, args ...any) *object {
	return s.do(http.MethodDelete, path, jsonType, fmt.Sprintf(options, args...))
}

// do sends a body that is given as YAML, and notes and returns the answer.
func (s *session) do(method, path, contentType, body string) *object {
	code, obj := s.exchange(method, path, contentType, body)
	path, _, _ = strings.Cut(path, "?") // a query may hold versions and tokens
	s.note(fmt.Sprint(method, " ", path, ": ", code, s.warnings), obj)
	return obj
}

// await waits, noting nothing, for what a real server does in the background.
func (s *session) await(path string, want int) { s.awaitAnswer(http.MethodGet, path, "", "", want) }

// awaitAnswer is await for any request.
func (s *session) awaitAnswer(method, path, contentType, body string, want int) {
	harness.Eventually(s.t, fmt.Sprint(path, " answers ", want), func() error {
		if code, _ := s.exchange(method, path, contentType, body); code != want {
			return fmt.Errorf("it answers %d", code)
		}
		return nil
	})
}

func (s *session) exchange(method, path, contentType, body string) (int, *object) {
	resp := s.send(method, path, contentType, body)
	defer resp.Body.Close()
	obj := decodeBody(resp)
	// A real server has other warnings too, such as those of deprecations.
	s.warnings = slices.DeleteFunc(resp.Header.Values("Warning"), func(w string) bool { return !strings.Contains(w, "unknown field") })
	return resp.StatusCode, obj
}

func (s *session) send(method, path, contentType, body string) *http.Response {
	expand := strings.NewReplacer("$NS", s.namespace).Replace
	var data []byte
	if body != "" {
		data = must(yaml.YAMLToJSON([]byte(expand(body))))
	}
	if contentType == "" {
		contentType = jsonType
		typed, _, err := serializer.NewCodecFactory(scheme).UniversalDeserializer().Decode(data, nil, nil)
		if err == nil && s.format == protobufType && !strings.HasPrefix(path, "/apis/example.com/") {
			contentType, data = protobufType, must(runtime.Encode(protobuf.NewSerializer(scheme, scheme), typed))
		}
	}
	req := must(http.NewRequestWithContext(s.t.Context(), method, s.host+expand(path), bytes.NewReader(data)))
	req.Header = http.Header{"Content-Type": {contentType}, "Accept": {s.accept}, "User-Agent": {"conformance/1"}}
	return must(s.client.Do(req))
}

func mediaType(resp *http.Response) string {
	name, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return name
}

func decodeBody(resp *http.Response) *object {
	return decode(mediaType(resp), must(io.ReadAll(resp.Body)))
}

// decode adds the field "encoding" to what it returns.
func decode(mediaType string, data []byte) *object {
	obj := &object{Object: map[string]any{}}
	switch mediaType {
	case protobufType:
		typed, _, err := protobuf.NewSerializer(scheme, scheme).Decode(data, nil, nil)
		check(err)
		check(json.Unmarshal(must(json.Marshal(typed)), &obj.Object))
	case jsonType:
		check(json.Unmarshal(data, &obj.Object))
	}
	obj.Object["encoding"] = mediaType
	return obj
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
