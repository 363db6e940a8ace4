package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/informer/informertest"
)

func TestRemovingTheLastManifestOfAKindOrNamespacePrunesIt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"))
		r.save("b.yaml", configMap("shop/a"))
		r.save("c.yaml", addon("apps/v1", "Deployment", "web"))
		stop := r.start()
		r.remove("b.yaml")
		r.expectDeletes("configmaps shop/a")

		stop()
		r.remove("c.yaml")
		r.expectOnce(true)
		r.expectDeletes("deployments default/web")

		r.start()
		r.save("a.yaml", "# nothing")
		r.expectDeletes("configmaps default/a")
	})
}

func TestOnlyAllowedKindsArePruned(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", widgetCRD, addon("example.com/v1", "Widget", "w"), addon("v1", "Namespace", "shop"), addon("v1", "PersistentVolumeClaim", "data"))
		stop := r.start()
		r.save("a.yaml", "# nothing")
		r.expectDeletes()
		stop()
		succeed(r.prune.Set("example.com/v1/Widget"))
		r.expectOnce(true)
		r.expectDeletes("widgets default/w")
	})
}

func TestOneBadFileBlocksNoOtherAndNothingIsPrunedUntilItIsMended(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"bad syntax":    func(r *rig) { r.save("bad.yaml", configMap("a"), "data: [") },
		"a lost mount":  func(r *rig) { succeed(os.Mkdir(r.path("bad.yaml"), 0o700)) },
		"cut short":     func(r *rig) { r.save("bad.yaml", "apiVersion: v1\nkind: Conf") },
		"blank":         func(r *rig) { r.save("bad.yaml") },
		"too large":     func(r *rig) { r.save("bad.yaml", "#", strings.Repeat("x", maxFileSize)) },
		"a broken link": func(r *rig) { succeed(os.Symlink("nowhere", r.path("bad.yaml"))) },
		"a link loop":   func(r *rig) { succeed(os.Symlink("bad.yaml", r.path("bad.yaml"))) },
		"a pipe":        func(r *rig) { succeed(syscall.Mkfifo(r.path("bad.yaml"), 0o600)) },
		"unreadable": func(r *rig) {
			if os.Geteuid() == 0 {
				r.t.Skip("root reads everything")
			}
			succeed(os.Mkdir(r.path("bad.yaml"), 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.save("a.yaml", configMap("a"))
				r.start()
				spoil(r)
				r.remove("a.yaml") // it may have moved into the bad file
				r.save("b.yaml", configMap("b"))
				r.expectDeletes()
				if r.get(configMaps, "b") == nil {
					r.t.Error("the good file was not applied")
				}
				succeed(os.Remove(r.path("bad.yaml")))
				r.expectDeletes("configmaps default/a")
			})
		})
	}
}

func TestAnEmptiedOrMissingFolderPrunesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"))
		stop := r.start()
		r.remove("a.yaml")
		r.expectDeletes()
		r.remove("")
		r.expectDeletes()
		succeed(os.Mkdir(r.dir, 0o700)) // as when a volume is mounted anew, or a checkout begins
		r.expectDeletes()
		stop()

		r.expectOnce(false, "not pruned", "no manifest files")
		r.expectDeletes()
		r.save("none.yaml", "# no addons")
		r.expectOnce(true)
		r.expectDeletes("configmaps default/a")
	})
}

func TestAFileThatIsBeingWrittenDoesNotCount(t *testing.T) {
	withRig(t, func(r *rig) {
		parts := []string{"# addons\n", addon("v1", "ConfigMap", "a", "data:"), "  one: a\n", "  two: b\n", configMap("b")}
		r.save("a.yaml", parts...)
		r.start()
		before := r.get(configMaps, "a").GetResourceVersion()
		for n := range parts {
			r.save("a.yaml", parts[:n+1]...) // valid each time
			time.Sleep(r.settle - time.Millisecond)
		}
		r.expectDeletes()
		r.expectField(configMaps, "a", "metadata.resourceVersion", before)
	})
}

func TestAManifestThatReturnsBeforeARetrySavesItsObject(t *testing.T) {
	withRig(t, func(r *rig) {
		r.settle = 25 * time.Second
		r.save("a.yaml", configMap("a"), configMap("b"))
		r.start()
		lift := r.Fail(informertest.Fault{Verb: "delete"})
		r.save("a.yaml", configMap("b"))
		for !strings.Contains(strings.Join(r.TakeWrites(), "\n"), "delete") {
			time.Sleep(time.Second / 10)
		}
		r.save("a.yaml", configMap("a"), configMap("b"))
		lift()
		r.expectDeletes()
	})
}

func TestAMountedConfigMapIsReadOnceAndFollowedThroughItsSwap(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("..v1/a.yaml", configMap("moved"), configMap("dropped"))
		r.save("..v1/sub/c.yaml", configMap("kept"))
		succeed(os.Symlink("..v1", r.path("..data")), os.Symlink("..data/a.yaml", r.path("a.yaml")), os.Symlink("..data/sub", r.path("sub")))
		r.expectOnce(true, "objects=3")
		r.start()

		r.save("..v2/b.yaml", configMap("moved"))
		r.save("..v2/sub/c.yaml", configMap("kept"))
		for _, step := range []func(){
			func() { succeed(os.Symlink("..v2", r.path("..tmp")), os.Rename(r.path("..tmp"), r.path("..data"))) },
			func() { r.remove("a.yaml") },
			func() { succeed(os.Symlink("..data/b.yaml", r.path("b.yaml"))) },
			func() { r.remove("..v1") },
		} {
			step()
			time.Sleep(r.settle - time.Millisecond)
		}
		r.expectDeletes("configmaps default/dropped")
	})
}

func TestMovingFromReconcileToEnsureExistsDeletesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"))
		r.start()
		r.save("a.yaml", ensured(addon("v1", "ConfigMap", "a")))
		r.expectDeletes()
		r.save("a.yaml", "# nothing")
		r.expectDeletes()
		r.expectField(configMaps, "a", "data.value", "shipped")
	})
}

func TestAnotherAPIVersionIsTheSameObject(t *testing.T) {
	withRig(t, func(r *rig) {
		succeed(r.prune.Set("example.com/v1/Widget"))
		r.save("a.yaml", widgetCRD, addon("example.com/v1", "Widget", "w", "spec: {size: 1}"))
		r.start()
		r.save("a.yaml", widgetCRD, addon("example.com/v2", "Widget", "w", "spec: {size: 2}"))
		r.expectField(widgets, "w", "spec.size", int64(2))
		r.save("a.yaml", widgetCRD, addon("example.com/v9", "Widget", "w", "spec: {size: 9}"))
		r.expectDeletes()
	})
}

func TestAnObjectStaysUntilItsNamesakeExists(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", addon("apps/v1", "Deployment", "web"))
		r.start()
		lift := r.Fail(informertest.Fault{Verb: "patch", Namespace: "shop"})
		for _, slip := range []string{addon("v1", "Deployment", "web"), addon("apps/v1", "Deploymnet", "web"), addon("apps/v1", "Deployment", "shop/web")} {
			r.save("a.yaml", slip)
			r.expectDeletes()
		}
		lift()
		time.Sleep(2 * time.Minute)
		r.expectDeletes("deployments default/web")
	})
}

func TestANamespaceOrCRDStaysWhileAManifestNeedsIt(t *testing.T) {
	withRig(t, func(r *rig) {
		succeed(r.prune.Set("v1/Namespace,apiextensions.k8s.io/v1/CustomResourceDefinition"))
		r.save("a.yaml", widgetCRD, addon("v1", "Namespace", "stray/shop"))
		r.save("b.yaml", addon("example.com/v1", "Widget", "shop/w"))
		r.start()
		r.expectDeletes()
		r.remove("a.yaml")
		r.expectDeletes()
		r.save("b.yaml", "# nothing")
		r.expectDeletes("customresourcedefinitions widgets.example.com", "namespaces shop")
	})
}

func TestWhatItDidNotApplyIsNotPruned(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"), ensured(configMap("ensured")))
		r.start()
		clone, labelled := r.get(configMaps, "a"), r.get(configMaps, "a")
		clone.SetName("clone")
		labelled.SetName("labelled")
		labelled.SetAnnotations(nil)
		for _, obj := range []*object{clone, labelled} {
			dropServerFields(obj)
			must(r.client(configMaps).Create(r.t.Context(), obj, metav1.CreateOptions{}))
		}
		r.save("a.yaml", "# nothing")
		r.expectDeletes("configmaps default/a")
	})
}

func TestAStaleCacheDeletesNothingThatHasChangedHands(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"))
		r.start()
		release := r.HoldWatches()
		r.edit(configMaps, "a", `{"metadata": {"labels": null}}`)
		r.save("a.yaml", "# nothing")
		r.wait()
		release()
		r.expectField(configMaps, "a", "data.value", "shipped")
	})
}

func TestAKindThatCannotBeListedIsAppliedButPrunedOnlyLater(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"), addon("v1", "Secret", "s"))
		r.expectOnce(true)
		lift := r.Fail(informertest.Fault{Verb: "list", Resource: "configmaps"})
		r.save("a.yaml", configMap("b"))
		r.start()
		if r.get(configMaps, "a") == nil || r.get(configMaps, "b") == nil || r.get(secrets, "s") != nil {
			r.t.Error("want both ConfigMaps, and no Secret")
		}
		lift()
		r.expectDeletes("configmaps default/a")
	})
}

func TestANamespaceOrCRDStaysForAManifestWithNoMode(t *testing.T) {
	withRig(t, func(r *rig) {
		succeed(r.prune.Set("v1/Namespace,apiextensions.k8s.io/v1/CustomResourceDefinition"))
		widget := addon("example.com/v1", "Widget", "shop/w")
		r.save("a.yaml", widgetCRD, addon("v1", "Namespace", "shop"), widget)
		r.start()
		r.save("a.yaml", strings.ReplaceAll(widget, reconcileMode, "None"))
		r.expectDeletes()
		r.save("a.yaml", "# nothing")
		r.expectDeletes("customresourcedefinitions widgets.example.com", "namespaces shop")
	})
}
