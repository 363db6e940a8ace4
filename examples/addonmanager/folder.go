package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq/informer"
)

// A folder is what one reading of the files asks for. It does not change.
type folder struct {
	files     []file
	manifests []manifest
	problems  []error // one for each file that is skipped
	doubt     error   // why manifests may be incomplete, which forbids pruning

	// byKey has each manifest both with a namespace and without, since only the
	// server knows which its kind takes, and not before its CRD is there.
	byKey map[key][]manifest
}

func parseFolder(files []file) *folder {
	f := &folder{files: files, byKey: map[key][]manifest{}}
	for _, file := range files {
		manifests, err := parseFile(file)
		if err != nil && !errors.Is(err, errBlank) {
			f.problems = append(f.problems, err)
		}
		if err != nil && f.doubt == nil {
			f.doubt = fmt.Errorf("its manifest may be in what could not be read: %w", err)
		}
		f.manifests = append(f.manifests, manifests...)
	}
	for _, m := range f.manifests {
		k := keyOf(m.object)
		for _, k := range []key{k.in(""), k.in(cmp.Or(k.namespace, metav1.NamespaceDefault))} {
			f.byKey[k] = append(f.byKey[k], m)
		}
	}
	// Namespaces and CRDs go first, which saves what is in them a retry.
	slices.SortStableFunc(f.manifests, func(a, b manifest) int { return cmp.Compare(a.GetNamespace(), b.GetNamespace()) })
	return f
}

// wouldMend reports whether err is only for want of a namespace or a CRD that the
// folder defines, and that a dry run has therefore not created.
func (f *folder) wouldMend(m manifest, err error) bool {
	if apierrors.IsNotFound(err) {
		return len(f.byKey[key{kind: namespaceKind, name: m.GetNamespace()}]) > 0
	}
	return errors.Is(err, informer.ErrNotServed) && slices.ContainsFunc(f.manifests, func(crd manifest) bool {
		return keyOf(crd.object).kind == crdKind && serves(crd.object, m.GroupVersionKind())
	})
}

func serves(crd *object, want schema.GroupVersionKind) bool {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	return group == want.Group && kind == want.Kind && slices.ContainsFunc(versions, func(v any) bool {
		version, _ := v.(map[string]any)
		return version["name"] == want.Version && version["served"] == true
	})
}
