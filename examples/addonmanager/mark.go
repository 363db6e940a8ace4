package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// folderAnnotation holds the -id of each folder that an object is applied from, as a sorted JSON list.
	folderAnnotation = "reconq.example.com/applied-from"

	// keyAnnotation holds the object's own key, because labels and annotations get
	// copied: by people, and from a Deployment to its ReplicaSets.
	keyAnnotation = "reconq.example.com/applied-as"

	// definitionAnnotation holds a digest of the manifest that is in force, a space, and the -id of
	// the folder that may change it.
	definitionAnnotation = "reconq.example.com/defined-by"
)

func mark(obj *object, folders sets.Set[string]) {
	list, _ := json.Marshal(sets.List(folders)) // Strings always encode.
	annotations := with(obj.GetAnnotations(), keyAnnotation, keyOf(obj).String())
	obj.SetAnnotations(with(annotations, folderAnnotation, string(list)))
}

// isApplied reports whether an addon manager applied live, from any folder.
func isApplied(live *object) bool {
	return modeOf(live) == reconcileMode && live.GetAnnotations()[keyAnnotation] == keyOf(live).String()
}

// foldersOf returns the ids in live's mark. There are none if live is nil, or has no valid mark.
func foldersOf(live *object) sets.Set[string] {
	if live == nil || !isApplied(live) {
		return sets.New[string]()
	}
	var ids []string
	_ = json.Unmarshal([]byte(live.GetAnnotations()[folderAnnotation]), &ids)
	return sets.New(ids...)
}

// define notes on want, which has no mark yet, whose definition of the object is in force. If another
// folder defines live differently, it notes nothing and returns that folder's id.
func define(want, live *object, id string) (rival string) {
	content, _ := json.Marshal(want.Object) // What was decoded from JSON always encodes.
	digest := fmt.Sprintf("%.16x", sha256.Sum256(content))
	if folders := foldersOf(live); len(folders) > 0 {
		if liveDigest, definer, _ := strings.Cut(live.GetAnnotations()[definitionAnnotation], " "); definer != id && folders.Has(definer) {
			if liveDigest != digest {
				return definer
			}
			id = definer
		}
	}
	want.SetAnnotations(with(want.GetAnnotations(), definitionAnnotation, digest+" "+id))
	return ""
}

func with(m map[string]string, name, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[name] = value
	return m
}
