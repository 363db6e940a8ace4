//go:build soak

package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const (
	replicate = "reconq.example.com/replicate"
	copyOf    = "reconq.example.com/copy-of"
	copyUID   = "reconq.example.com/copy-uid"

	namespaceCount = 8
	nameCount      = 16 // in use at once
)

type key = types.NamespacedName

// content is all that matters of a ConfigMap.
type content struct{ Annotations, Data map[string]string }

// A user changes the cluster at random, and knows what should come of it.
type user struct {
	t    *testing.T
	core coreclient.CoreV1Interface
	rand *rand.Rand

	labelled map[string]bool
	homes    [nameCount]key  // where each name's source is, if it has one
	own      map[key]content // sources and bystanders, which no replica may touch

	changes, named int
}

func newUser(t *testing.T, core coreclient.CoreV1Interface, rand *rand.Rand) *user {
	u := &user{t: t, core: core, rand: rand, labelled: map[string]bool{}, own: map[key]content{}}
	for i := range namespaceCount {
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace(i)}}
		if _, err := core.Namespaces().Create(t.Context(), ns, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		u.label(ns.Name, i%2 == 0)
	}
	for i := range u.homes {
		u.homes[i] = u.newHome()
	}
	return u
}

func namespace(i int) string { return fmt.Sprint("soak-", i) }

// newHome never repeats a name, so that whatever is kept for each key adds up.
func (u *user) newHome() key {
	u.named++
	return key{Namespace: namespace(u.rand.IntN(namespaceCount)), Name: fmt.Sprint("cm-", u.named)}
}

func (u *user) change() {
	u.changes++
	home := &u.homes[u.rand.IntN(nameCount)]
	other := key{Namespace: namespace(u.rand.IntN(namespaceCount)), Name: home.Name}
	data := map[string]string{fmt.Sprint("key-", u.rand.IntN(3)): fmt.Sprint(u.changes), "bulk": strings.Repeat("x", 1000)}
	_, isOwn := u.own[other]

	switch n := u.rand.IntN(100); {
	case n < 40:
		u.save(*home, content{map[string]string{replicate: "true"}, data})
	case n < 45: // no longer a source
		u.save(*home, content{Data: data})
	case n < 50:
		u.remove(*home)
	case n < 62: // the name is retired
		for i := range namespaceCount {
			if k := (key{Namespace: namespace(i), Name: home.Name}); u.own[k].Data != nil {
				u.remove(k)
			}
		}
		*home = u.newHome()
	case n < 64: // rare, since it queues every source and so hides a lost event
		u.label(other.Namespace, !u.labelled[other.Namespace])
	case n < 72: // a bystander, which may take a copy over
		u.save(other, content{Data: data})
	case n < 84 || isOwn:
		u.remove(other)
	default:
		u.spoil(other, fmt.Sprintf(`{"data":{"stray":"%d"},"immutable":%t}`, u.changes, n == 99))
	}
}

// try repeats a request, which the server may refuse for a moment after a restart.
func (u *user) try(request func() error) {
	harness.Eventually(u.t, "the user's request succeeds", request)
}

func (u *user) label(namespace string, on bool) {
	u.labelled[namespace] = on
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:"%t"}}}`, replicate, on)
	u.try(func() error {
		_, err := u.core.Namespaces().Patch(u.t.Context(), namespace, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

func (u *user) save(k key, c content) {
	u.checkUntouched(k)
	u.own[k] = c
	ctx, configMaps := u.t.Context(), u.core.ConfigMaps(k.Namespace)
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: k.Name, Annotations: c.Annotations}, Data: c.Data}
	u.try(func() error {
		_, err := configMaps.Update(ctx, cm, metav1.UpdateOptions{})
		if apierrors.IsInvalid(err) { // an immutable copy
			_ = configMaps.Delete(ctx, k.Name, metav1.DeleteOptions{}) // the next try tells
		} else if apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, cm, metav1.CreateOptions{})
		}
		return err
	})
}

func (u *user) remove(k key) {
	u.checkUntouched(k)
	delete(u.own, k)
	u.try(func() error {
		if err := u.core.ConfigMaps(k.Namespace).Delete(u.t.Context(), k.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

func (u *user) removeAll() {
	for k := range u.own {
		u.remove(k)
	}
}

// spoil edits a copy, if there is one and it is not immutable.
func (u *user) spoil(k key, patch string) {
	u.try(func() error {
		_, err := u.core.ConfigMaps(k.Namespace).Patch(u.t.Context(), k.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
			return nil
		}
		return err
	})
}

// checkUntouched looks at one of the user's own before a write hides any damage.
func (u *user) checkUntouched(k key) {
	want, isOwn := u.own[k]
	if !isOwn {
		return
	}
	u.try(func() error {
		cm, err := u.core.ConfigMaps(k.Namespace).Get(u.t.Context(), k.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && !cmp.Equal(want, content{cm.Annotations, cm.Data}) {
			u.t.Fatalf("a replica changed or deleted the user's %v", k)
		}
		return err
	})
}

func (u *user) desired() map[key]content {
	want := maps.Clone(u.own)
	for source, c := range u.own {
		for namespace, labelled := range u.labelled {
			k := key{Namespace: namespace, Name: source.Name}
			if _, taken := u.own[k]; labelled && !taken && c.Annotations[replicate] == "true" {
				want[k] = content{map[string]string{copyOf: source.String()}, c.Data}
			}
		}
	}
	return want
}

// compare fails unless the cluster equals the desired state. It returns the number
// of ConfigMaps, the server's own included.
func (u *user) compare() (int, error) {
	list, err := u.core.ConfigMaps("").List(u.t.Context(), metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	got := map[key]content{}
	for _, cm := range list.Items {
		if strings.HasPrefix(cm.Name, "cm-") {
			if cm.Annotations[copyUID] == string(cm.UID) { // any other value is a difference
				delete(cm.Annotations, copyUID)
			}
			got[key{Namespace: cm.Namespace, Name: cm.Name}] = content{cm.Annotations, cm.Data}
		}
	}
	if diff := cmp.Diff(u.desired(), got); diff != "" {
		return 0, fmt.Errorf("ConfigMaps (-want +got):\n%s", diff)
	}
	return len(list.Items), nil
}
