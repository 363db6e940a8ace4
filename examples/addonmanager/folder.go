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
	manifests []manifest // the manifests that have a mode
	modeless  []manifest // the others, whose objects are neither applied nor pruned
	problems  []error    // one for each file that is skipped
	doubt     error      // why manifests may be incomplete, which forbids pruning

	// These maps have each manifest under two keys, with a namespace and without. Only the server knows whether
	// a kind has namespaces, and it cannot say until the kind's CRD exists.
	byKey, modelessByKey map[key][]manifest
}

func parseFolder(dir string, files []file) *folder {
	f := &folder{files: files}
	if len(files) == 0 {
		f.doubt = fmt.Errorf("%s has no manifest files; to prune everything, add one that holds only a comment", dir)
	}
	for _, file := range files {
		manifests, err := parseFile(file)
		if err != nil && !errors.Is(err, errBlank) {
			f.problems = append(f.problems, err)
		}
		if err != nil && f.doubt == nil {
			f.doubt = fmt.Errorf("its manifest may be in what could not be read: %w", err)
		}
		for _, m := range manifests {
			if modeOf(m.object) == "" {
				f.modeless = append(f.modeless, m)
			} else {
				f.manifests = append(f.manifests, m)
			}
		}
	}
	f.byKey, f.modelessByKey = index(f.manifests), index(f.modeless)
	// Namespaces and CRDs go first, so that the objects that need them do not have to be retried.
	slices.SortStableFunc(f.manifests, func(a, b manifest) int { return cmp.Compare(a.GetNamespace(), b.GetNamespace()) })
	return f
}

func index(manifests []manifest) map[key][]manifest {
	byKey := map[key][]manifest{}
	for _, m := range manifests {
		k := keyOf(m.object)
		for _, k := range []key{k.in(""), k.in(cmp.Or(k.namespace, metav1.NamespaceDefault))} {
			byKey[k] = append(byKey[k], m)
		}
	}
	return byKey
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
		version := fieldsOf(v)
		return version["name"] == want.Version && version["served"] == true
	})
}
