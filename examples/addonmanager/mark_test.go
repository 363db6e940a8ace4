package main

import "testing"

// startTwo runs managers for r's folder and for a second one. Both define the ConfigMap "shared".
func (r *rig) startTwo() (second *rig) {
	second = new(*r)
	second.dir = r.t.TempDir()
	r.id, second.id = "a", `b, "too"`
	for _, folder := range []*rig{second, r} {
		folder.save("a.yaml", configMap("shared"))
		folder.start()
	}
	return second
}

func (r *rig) expectMark(want string) {
	r.t.Helper()
	r.wait()
	shared := r.get(configMaps, "shared")
	if shared == nil {
		r.t.Fatal("the shared object has gone")
	}
	if got := shared.GetAnnotations()[folderAnnotation]; got != want {
		r.t.Errorf("the mark is %s, want %s", got, want)
	}
	r.TakeWrites()
	r.wait()
	if writes := r.TakeWrites(); len(writes) > 0 {
		r.t.Errorf("%d writes at rest", len(writes))
	}
}

func TestAnObjectOfTwoFoldersRestsAndGoesWithItsLastManifest(t *testing.T) {
	withRig(t, func(r *rig) {
		second := r.startTwo()
		r.expectMark(`["a","b, \"too\""]`)
		second.save("a.yaml", "# nothing")
		r.expectDeletes()
		r.expectMark(`["a"]`)
		r.save("a.yaml", "# nothing")
		r.expectDeletes("configmaps default/shared")
	})
}

func TestEachFolderThatMovesToEnsureExistsRemovesOnlyItsOwnMark(t *testing.T) {
	withRig(t, func(r *rig) {
		second := r.startTwo()
		second.save("a.yaml", ensured(configMap("shared")))
		r.expectMark(`["a"]`)
		r.save("a.yaml", ensured(configMap("shared")))
		r.expectMark("")
		r.save("a.yaml", "# nothing")
		second.save("a.yaml", "# nothing")
		r.expectDeletes()
	})
}

func TestAFolderThatDefinesAnObjectDifferentlyReportsTheClashAndLeavesIt(t *testing.T) {
	withRig(t, func(r *rig) {
		valued := func(value string) string { return addon("v1", "ConfigMap", "shared", "data: {value: "+value+"}") }
		second := new(*r)
		r.id, second.id, second.dir = "a", "b", r.t.TempDir()
		r.save("a.yaml", valued("first"))
		r.start()
		second.save("a.yaml", valued("second"))
		second.expectOnce(false, `the folder \"a\" defines it differently`)
		second.start()
		r.expectField(configMaps, "shared", "data.value", "first")
		r.expectMark(`["a","b"]`)

		r.save("a.yaml", valued("newer"))
		r.expectField(configMaps, "shared", "data.value", "newer")
		r.save("a.yaml", "# nothing")
		r.expectDeletes()
		r.expectField(configMaps, "shared", "data.value", "second")
		r.expectMark(`["b"]`)
	})
}
