package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
)

// A dataset is objects of one resource.
type dataset struct {
	resource string
	items    []item
}

// An item is one object as a server sends it, which can be edited without encoding it again.
type item struct {
	key               types.NamespacedName
	data              []byte
	versionAt, editAt int
}

func newDataset(resource string, count int, generate func(n int) object) dataset {
	d := dataset{resource, make([]item, count)}
	keys := map[types.NamespacedName]bool{}
	for n := range d.items {
		d.items[n] = newItem(generate(n), kinds[resource])
		keys[d.items[n].key] = true
	}
	if len(keys) < count {
		panic("two objects have one name, so a controller could never count them all")
	}
	return d
}

func newItem(obj object, kind schema.GroupVersionKind) item {
	version, edit := strings.Repeat("~", editWidth), editMark+strings.Repeat("^", editWidth)
	obj.SetResourceVersion(version)
	obj.GetAnnotations()[editKey] = edit
	data := encode(obj, kind)
	it := item{key: keyOf(obj), data: data, versionAt: bytes.Index(data, []byte(version)), editAt: bytes.Index(data, []byte(edit))}
	it.edit()
	return it
}

// edit gives the object a new edit and resourceVersion.
func (it item) edit() {
	edit := nextEdit()
	copy(it.data[it.editAt:], edit)
	copy(it.data[it.versionAt:], edit[len(editMark):])
}

func isProto(kind schema.GroupVersionKind) bool { return kind.GroupVersion() != customVersion }

// encode returns protobuf for a built-in kind. Otherwise it returns JSON, with its members
// sorted as a server's are.
func encode(obj runtime.Object, kind schema.GroupVersionKind) []byte {
	if isProto(kind) {
		return must(obj.(api.Message).Marshal())
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return must(json.Marshal(must(runtime.DefaultUnstructuredConverter.ToUnstructured(obj))))
}

// meanSize is that of an object on the wire.
func (d dataset) meanSize() float64 {
	total := 0
	for _, it := range d.items {
		total += len(it.data)
	}
	return float64(total) / float64(len(d.items))
}

// secrets returns Secrets that each hold size random bytes.
func secrets(count, size int) dataset {
	return newDataset("secrets", count, func(n int) object {
		var seed [32]byte
		binary.BigEndian.PutUint64(seed[:], uint64(n))
		value, r := make([]byte, size), seeded(5, n)
		must(rand.NewChaCha8(seed).Read(value))
		return &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: fmt.Sprint("team-", n%namespaces), Name: r.words("-", 2) + "-" + r.text(letters, 5), UID: r.uid(),
				CreationTimestamp: metav1.Unix(1_767_225_600+r.Int64N(1<<22), 0), Annotations: map[string]string{},
			},
			Type: corev1.SecretTypeOpaque, Data: map[string][]byte{"value": value},
		}
	})
}

// configMaps returns ConfigMaps that each hold about size bytes of settings. Each setting has
// random words, and then that many bytes of a comment that is the same for all.
func configMaps(count, size, repeated int) dataset {
	comment := seeded(8, -1).words(" ", repeated)[:repeated]
	return newDataset("configmaps", count, func(n int) object {
		r := seeded(8, n)
		var text strings.Builder
		for text.Len() < size {
			fmt.Fprintf(&text, "- name: %s\n  value: %s # %s\n", r.words("-", 2), r.value(), comment)
		}
		return &corev1.ConfigMap{ObjectMeta: r.metadata(n), Data: map[string]string{"settings.yaml": text.String()}}
	})
}

// metadata is that of the nth object. Those of one workload share a namespace and a generateName.
func (r random) metadata(n int) metav1.ObjectMeta {
	workload := n / replicas
	prefix := seeded(9, workload).words("-", 2) + "-"
	return metav1.ObjectMeta{
		Namespace: fmt.Sprint("team-", workload%namespaces), GenerateName: prefix, Name: fmt.Sprint(prefix, n), UID: r.uid(),
		CreationTimestamp: metav1.Unix(1_767_225_600+r.Int64N(1<<22), 0), Annotations: map[string]string{},
	}
}
