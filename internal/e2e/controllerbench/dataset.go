package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/api"
)

type message interface {
	object
	api.Message
}

// A dataset is objects of one resource.
type dataset struct {
	resource string
	items    []item
}

// An item is one object as protobuf, which can be edited without encoding it again.
type item struct {
	key               types.NamespacedName
	data              []byte
	versionAt, editAt int
}

func newDataset(resource string, count int, generate func(n int) message) dataset {
	d := dataset{resource, make([]item, count)}
	keys := map[types.NamespacedName]bool{}
	for n := range d.items {
		d.items[n] = newItem(generate(n))
		keys[d.items[n].key] = true
	}
	if len(keys) < count {
		panic("two objects have one name, so a controller could never count them all")
	}
	return d
}

func newItem(obj message) item {
	blank := strings.Repeat("\x00", editWidth)
	obj.SetResourceVersion(blank)
	obj.GetAnnotations()[editKey] = editMark + blank
	data := must(obj.Marshal())
	it := item{
		key: types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}, data: data,
		versionAt: bytes.Index(data, []byte(blank)), editAt: bytes.Index(data, []byte(editMark+blank)),
	}
	it.edit()
	return it
}

// edit gives the object a new edit and resourceVersion.
func (it item) edit() {
	edit := nextEdit()
	copy(it.data[it.editAt:], edit)
	copy(it.data[it.versionAt:], edit[len(editMark):])
}

func (d dataset) kind() string {
	return map[string]string{"pods": "Pod", "secrets": "Secret"}[d.resource]
}

// meanSize is that of an object as protobuf.
func (d dataset) meanSize() float64 {
	total := 0
	for _, it := range d.items {
		total += len(it.data)
	}
	return float64(total) / float64(len(d.items))
}

// secrets returns Secrets that each hold size random bytes.
func secrets(count, size int) dataset {
	return newDataset("secrets", count, func(n int) message {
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
