package api

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// A careless type copies only its metadata.
type careless struct {
	metav1.TypeMeta
	metav1.ObjectMeta `json:"metadata"`
	Spec              tree
}

type tree struct {
	Size     *int
	Settings map[string][]string
	Pair     [1][]int
	Free     any
	Branches []tree
}

func (c *careless) DeepCopyObject() runtime.Object {
	copied := *c
	c.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func TestACopySharesNothingEvenIfItsMethodDoes(t *testing.T) {
	parse := func() *careless {
		const leaf = "Size: 1, Settings: {k: [v]}, Pair: [[1]], Free: {k: [v]}"
		c := new(careless)
		if err := yaml.Unmarshal([]byte("Spec: {"+leaf+", Branches: [{"+leaf+"}]}"), c); err != nil {
			t.Fatal(err)
		}
		return c
	}
	original := parse()
	copied := Copy(original).(*careless)
	if diff := cmp.Diff(original, copied); diff != "" {
		t.Errorf("the copy differs:\n%s", diff)
	}
	for _, part := range []*tree{&copied.Spec, &copied.Spec.Branches[0]} {
		*part.Size, part.Settings["k"][0], part.Settings["l"], part.Pair[0][0] = 2, "w", nil, 2
		part.Free.(map[string]any)["k"].([]any)[0] = "w"
	}
	if diff := cmp.Diff(parse(), original); diff != "" {
		t.Errorf("changing the copy has changed the original:\n%s", diff)
	}
}

func TestGeneratedMethodsAreTrusted(t *testing.T) {
	types := []reflect.Type{reflect.TypeFor[*unstructured.Unstructured]()}
	for _, goType := range scheme.Scheme.AllKnownTypes() {
		if pointer := reflect.PointerTo(goType); pointer.Implements(reflect.TypeFor[Object]()) {
			types = append(types, pointer)
		}
	}
	for _, goType := range types {
		if isShallow(goType) {
			t.Errorf("each copy of a %v would be completed, which is slow", goType)
		}
	}
}
