package children_test

import (
	"encoding/json"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var widgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

// A Widget is the custom resource of testdata/crd.yaml.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Size   int64                        `json:"size"`
		Color  string                       `json:"color,omitempty"`
		Parts  []Part                       `json:"parts"`
		Tags   []string                     `json:"tags,omitempty"`
		Source map[string]string            `json:"source,omitempty"`
		Free   map[string]map[string]string `json:"free"`
	} `json:"spec"`
	Status struct {
		Note string `json:"note,omitempty"`
	} `json:"status"`
}

type Part struct {
	Name  string `json:"name"`
	Count int64  `json:"count,omitempty"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	c := new(Widget)
	must(0, json.Unmarshal(must(json.Marshal(w)), c))
	return c
}

var widgetsInstalled sync.Once

func (r *rig) installWidgets() {
	widgetsInstalled.Do(func() {
		server.Kubectl(r, "apply", "-f", "testdata/crd.yaml")
		r.await("Widgets are served", func() bool { return errorOf(r.client.ResourceFor(r.ctx, widgetKind)) == nil })
	})
}
