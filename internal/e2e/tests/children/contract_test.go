package children_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/informer"
)

var pairs = flag.Int("pairs", 24, "how many pairs of wanted objects to draw for each kind")

// After any history, Ensure must leave a child as a new child of the same wanted object would be.
func TestAChildEqualsANewChildAfterAnyHistory(t *testing.T) {
	t.Parallel()
	testContract[appsv1.Deployment](t, drawer.deployment)
	testContract[appsv1.StatefulSet](t, drawer.statefulSet)
	testContract[appsv1.DaemonSet](t, drawer.daemonSet)
	testContract[batchv1.CronJob](t, drawer.cronJob)
	testContract[corev1.Service](t, drawer.service)
	testContract[corev1.ConfigMap](t, drawer.configMap)
	testContract[corev1.Secret](t, drawer.secret)
	testContract[corev1.ServiceAccount](t, drawer.serviceAccount)
	testContract[networkingv1.NetworkPolicy](t, drawer.networkPolicy)
	testContract[rbacv1.Role](t, drawer.role)
	testContract[rbacv1.RoleBinding](t, drawer.roleBinding)
	testContract[policyv1.PodDisruptionBudget](t, drawer.budget)
	testContract[Widget](t, drawer.widget)
}

type document = map[string]any

// A past is what a history needs: the stored child, what was wanted of it, and another object of its kind.
type past struct {
	drawer
	stored        *unstructured.Unstructured
	wanted, other document
}

var histories = []struct {
	name   string
	change func(past) // It edits the stored child, which is then written.
}{
	{"nothing", func(past) {}},
	{"an edit", func(p past) { p.edit(p.stored.Object, p.wanted, p.other) }},
	{"an addition", func(p past) { addTheirs(p.stored) }},
	{"a reordering", func(p past) { reverseLists(p.stored.Object) }},
	{"a restore", nil},
	{"wiped managedFields", func(p past) { p.stored.SetManagedFields([]metav1.ManagedFieldsEntry{{}}) }},
	{"lost labels", func(p past) { p.stored.SetLabels(nil) }},
	{"lost annotations", func(p past) { p.stored.SetAnnotations(nil) }},
}

func testContract[T any, P interface {
	*T
	informer.Object
}](t *testing.T, draw func(drawer) string) {
	kind := must(apiutil.GVKForObject(P(new(T)), knownTypes))
	t.Run(kind.Kind, func(t *testing.T) {
		t.Parallel()
		r := newRig(t)
		r.installWidgets()
		f := newFamily[P](r)
		// The cache shows this client's writes at once.
		stranger := client.WithFieldOwner(must(client.New(f.client.Config(), client.Options{Scheme: knownTypes})), "stranger")
		for seed := range *pairs {
			d, history := drawer{rand.New(rand.NewPCG(uint64(seed), uint64(len(kind.Kind))))}, histories[seed%len(histories)]
			first, second := draw(d), draw(d)
			if d.IntN(4) == 0 {
				second = first
			}
			ensure := func(name, text string) P {
				want := parse[T, P](text)
				want.SetName(name)
				stored, err := f.Ensure(f.ctx, f.owner, want)
				if err != nil {
					t.Fatalf("seed %d, after %s: %v\nfirst:  %s\nsecond: %s", seed, history.name, err, first, second)
				}
				return stored
			}

			p := past{drawer: d, stored: new(unstructured.Unstructured), wanted: documentOf(parse[T, P](first)), other: documentOf(parse[T, P](draw(d)))}
			p.stored.SetGroupVersionKind(kind)
			f.ok(stranger.Get(f.ctx, client.ObjectKeyFromObject(ensure("a", first)), p.stored))
			if history.change == nil {
				f.ok(restore(f.ctx, stranger, p.stored))
			} else {
				history.change(p)
				if err := stranger.Update(f.ctx, p.stored); !apierrors.IsInvalid(err) || history.name != "an edit" {
					f.ok(err)
				}
			}

			got, want := documentOf(ensure("a", second)), documentOf(ensure("new", second))
			if history.name == "an addition" && !removeTheirs(got, p.stored.Object) {
				t.Errorf("seed %d: an addition was lost\nfirst:  %s\nsecond: %s", seed, first, second)
			}
			keepsReplicas := !strings.Contains(second, "replicas")
			if diff := cmp.Diff(essenceOf(want, keepsReplicas), essenceOf(got, keepsReplicas)); diff != "" {
				t.Errorf("seed %d, after %s (-new +got):\n%s\nfirst:  %s\nsecond: %s", seed, history.name, diff, first, second)
			}

			// A change that is not ours makes Ensure examine the child again.
			f.ok(stranger.Patch(f.ctx, p.stored, patchOf(`metadata: {labels: {touched: a}}`)))
			f.takeRequests()
			ensure("a", second)
			if methods := f.takeRequests(); methods != "" {
				t.Errorf("seed %d, after %s: one more Ensure sent %s\nfirst:  %s\nsecond: %s", seed, history.name, methods, first, second)
			}
			f.ok(f.Prune(f.ctx, f.owner))
		}
	})
}

func documentOf(obj any) (doc document) {
	must(0, yaml.Unmarshal(must(json.Marshal(obj)), &doc))
	return doc
}

var mergingLists = []string{"env", "ports", "volumes", "imagePullSecrets", "parts", "tags"}

// edit changes or removes some of the wanted values in stored. It takes new values from other, and adds nothing.
func (p past) edit(stored, wanted, other any) {
	switch wanted := wanted.(type) {
	case document:
		stored, _ := stored.(document)
		other, _ := other.(document)
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			_, isObject := wanted[name].(document)
			items, _ := wanted[name].([]any)
			isKey := slices.Contains([]string{"name", "port", "containerPort", "protocol", "app", "volumeClaimTemplates"}, name)
			switch {
			case stored[name] == nil || isKey || wanted[name] == nil || name == "targetPort" && wanted[name] == 0.0:
			case isObject || len(items) > 0 && nameOf(items[0]) != nil:
				p.edit(stored[name], wanted[name], other[name])
			case p.IntN(2) == 0:
			case other[name] != nil && !slices.Contains(mergingLists, name): // Another's items there would be additions.
				stored[name] = other[name]
			case name != "image":
				delete(stored, name)
			}
		}
	case []any:
		find := func(list, item any) any {
			items, _ := list.([]any)
			if i := slices.IndexFunc(items, func(other any) bool { return nameOf(other) == nameOf(item) }); i >= 0 {
				return items[i]
			}
			return nil
		}
		for _, item := range wanted {
			p.edit(find(stored, item), item, find(other, item))
		}
	}
}

func nameOf(item any) any {
	object, _ := item.(document)
	return object["name"]
}

// additions are what others add, by where they add it. Each is a member or an item with the name "theirs".
var additions = map[string]any{
	"metadata.labels": "x", "metadata.annotations": "x", "spec.template.metadata.annotations": "x", "data": "eA==",
	"spec.template.spec.containers": document{"name": "theirs", "image": "x"},
	"spec.template.spec.volumes":    document{"name": "theirs", "emptyDir": document{}},
	"spec.ports":                    document{"name": "theirs", "port": int64(9)},
	"spec.parts":                    document{"name": "theirs"},
	"imagePullSecrets":              document{"name": "theirs"},
}

func hasPlaceFor(obj document, place string) bool {
	switch kind := obj["kind"]; place {
	case "data":
		return kind == "ConfigMap" || kind == "Secret"
	case "imagePullSecrets":
		return kind == "ServiceAccount"
	case "spec.ports", "spec.parts":
		return kind == map[string]string{"spec.ports": "Service", "spec.parts": "Widget"}[place]
	}
	_, hasTemplate, _ := unstructured.NestedFieldNoCopy(obj, "spec", "template")
	return hasTemplate || strings.HasPrefix(place, "metadata.")
}

func addTheirs(obj *unstructured.Unstructured) {
	for place, addition := range additions {
		path := strings.Split(place, ".")
		if _, isItem := addition.(document); !hasPlaceFor(obj.Object, place) {
			continue
		} else if isItem {
			items, _, _ := unstructured.NestedSlice(obj.Object, path...)
			addition = slices.Concat(items, []any{addition})
		} else {
			path = append(path, "theirs")
		}
		must(0, unstructured.SetNestedField(obj.Object, addition, path...))
	}
}

// removeTheirs takes the additions out of a child, and reports whether it had all those that were made to before.
func removeTheirs(child, before document) bool {
	hasAll := true
	for place := range additions {
		path := strings.Split(place, ".")
		value, _, _ := unstructured.NestedFieldNoCopy(child, path...)
		had := false
		switch value := value.(type) {
		case document:
			_, had = value["theirs"]
			delete(value, "theirs")
		case []any:
			rest := slices.DeleteFunc(slices.Clone(value), func(item any) bool { return nameOf(item) == "theirs" })
			had = len(rest) < len(value)
			must(0, unstructured.SetNestedSlice(child, rest, path...))
		}
		hasAll = hasAll && had == hasPlaceFor(before, place)
	}
	return hasAll
}

func reverseLists(v any) {
	switch v := v.(type) {
	case document:
		for name, value := range v {
			if name != "managedFields" {
				reverseLists(value)
			}
		}
	case []any:
		slices.Reverse(v)
		for _, item := range v {
			reverseLists(item)
		}
	}
}

// essenceOf returns a child without what the server has allocated, its record, and the lists and maps that are empty.
func essenceOf(child document, keepsReplicas bool) document {
	for _, place := range []string{
		"status", "metadata.name", "metadata.uid", "metadata.resourceVersion", "metadata.generation", "metadata.creationTimestamp", "metadata.managedFields",
		"spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort",
	} {
		unstructured.RemoveNestedField(child, strings.Split(place, ".")...)
	}
	unstructured.RemoveNestedField(child, "metadata", "annotations", "deprecated.daemonset.template.generation")
	unstructured.RemoveNestedField(child, "metadata", "annotations", "reconq.github.io/fields")
	claims, _, _ := unstructured.NestedFieldNoCopy(child, "spec", "volumeClaimTemplates")
	if claims, ok := claims.([]any); ok { // JSON shows their kind, and protobuf does not.
		delete(claims[0].(document), "apiVersion")
		delete(claims[0].(document), "kind")
	}
	if keepsReplicas {
		unstructured.RemoveNestedField(child, "spec", "replicas")
	}
	ports, _, _ := unstructured.NestedFieldNoCopy(child, "spec", "ports")
	if ports, ok := ports.([]any); ok {
		for _, port := range ports {
			port := port.(document)
			port["nodePort"] = port["nodePort"] != nil
		}
	}
	for place := range additions {
		path := strings.Split(place, ".")
		if value, _, _ := unstructured.NestedFieldNoCopy(child, path...); slices.Contains([]string{"[]", "map[]"}, fmt.Sprint(value)) {
			unstructured.RemoveNestedField(child, path...)
		}
	}
	return child
}
