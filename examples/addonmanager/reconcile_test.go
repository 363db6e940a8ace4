package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

const editValue = `{"data": {"value": "edited"}}`

func TestDriftIsRepairedOnEventsAndOmittedFieldsAreLeftAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"), deployment("minReadySeconds: 5,", ""))
		r.start()
		r.edit(deployments, "web", `{"spec": {"replicas": 7, "minReadySeconds": 1}}`)
		r.expectField(deployments, "web", "spec.minReadySeconds", int64(5))
		r.expectField(deployments, "web", "spec.replicas", int64(7))

		r.edit(configMaps, "a", `{"metadata": {"labels": null}, "data": null}`)
		r.expectField(configMaps, "a", "data.value", "shipped")
		succeed(r.client(configMaps).Delete(r.t.Context(), "a", metav1.DeleteOptions{}))
		r.expectField(configMaps, "a", "data.value", "shipped")

		r.TakeWrites()
		r.wait()
		if writes := r.TakeWrites(); len(writes) > 0 {
			r.t.Errorf("writes at rest: %v", writes)
		}
	})
}

func TestDriftThatNoEventShowsIsRepairedEachPeriod(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"))
		r.start()
		defer r.HoldWatches()()
		r.edit(configMaps, "a", editValue)
		r.expectField(configMaps, "a", "data.value", "edited")
		time.Sleep(r.period)
		r.expectField(configMaps, "a", "data.value", "shipped")
	})
}

func TestEditsToAnEnsureExistsObjectSurviveAndItsDeletionDoesNot(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", ensured(configMap("a")))
		r.start()
		r.edit(configMaps, "a", editValue)
		time.Sleep(r.period)
		r.expectField(configMaps, "a", "data.value", "edited")
		succeed(r.client(configMaps).Delete(r.t.Context(), "a", metav1.DeleteOptions{}))
		r.expectField(configMaps, "a", "data.value", "shipped")
	})
}

func TestAnRBACObjectThatOptsOutIsNeitherRepairedNorPruned(t *testing.T) {
	withRig(t, func(r *rig) {
		succeed(r.prune.Set("rbac.authorization.k8s.io/v1/Role"))
		const rules = "rules: [{apiGroups: [a], resources: [b], verbs: [get]}]"
		r.save("a.yaml", addon("rbac.authorization.k8s.io/v1", "Role", "kept", rules), addon("rbac.authorization.k8s.io/v1", "Role", "plain", rules))
		r.start()
		r.edit(roles, "kept", `{"metadata": {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}, "rules": null}`)
		r.expectField(roles, "kept", "rules", nil)
		r.save("a.yaml", "# nothing")
		r.expectDeletes("roles default/plain")
	})
}

func TestAKeyThatLeavesStringDataLeavesTheSecret(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", addon("v1", "Secret", "a", "stringData: {old: one, kept: two}"))
		r.start()
		r.save("a.yaml", addon("v1", "Secret", "a", "stringData: {kept: two}"))
		r.expectField(secrets, "a", "data", map[string]any{"kept": "dHdv"})
	})
}

func TestACRDMayComeAfterItsObjects(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", addon("example.com/v1", "Widget", "w", "spec: {size: 3}"), widgetCRD)
		r.expectOnce(true)
		r.expectField(widgets, "w", "spec.size", int64(3))
	})
}

func TestAnObjectThatIsDefinedTwiceIsLeftAsItIs(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"), addon("v1", "Namespace", "shop"))
		r.expectOnce(true)
		r.edit(configMaps, "a", editValue)
		r.save("b.yaml", configMap("default/a"), addon("v1", "Namespace", "stray/shop"), configMap("b"))
		r.expectOnce(false,
			"a.yaml: document 1: ConfigMap default/a is defined again at "+r.path("b.yaml: document 1"),
			"a.yaml: document 2: Namespace shop is defined again at "+r.path("b.yaml: document 2"))
		r.expectField(configMaps, "a", "data.value", "edited")
		r.expectField(configMaps, "b", "data.value", "shipped")
		r.expectDeletes()
	})
}

func TestOnceFailsIfAnythingDoes(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"a file":     func(r *rig) { r.save("b.yaml", "[") },
		"the folder": func(r *rig) { r.remove("") },
		"a kind":     func(r *rig) { r.save("b.yaml", addon("example.com/v1", "Widget", "w")) },
		"a write":    func(r *rig) { r.Fail(informertest.Fault{Verb: "patch"}) },
		"a list":     func(r *rig) { r.Fail(informertest.Fault{Verb: "list", Resource: "jobs"}) },
		"discovery":  func(r *rig) { r.Fail(informertest.Fault{Verb: "discovery"}) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.save("a.yaml", configMap("a"))
				spoil(r)
				r.expectOnce(false)
			})
		})
	}
}

func TestOnceOutlastsAPassingFaultButFailsIfInterrupted(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("a"))
		r.Fail(informertest.Fault{Verb: "patch", Times: 3})
		r.expectOnce(true)

		ctx, cancel := context.WithCancel(r.t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := r.runOnce(ctx); err == nil {
			r.t.Error("an interrupted run succeeded")
		}
	})
}

func TestADryRunSaysWhatItWouldDoAndStoresNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("same"), configMap("edited"), configMap("gone"), configMap("released"))
		r.expectOnce(true)
		r.edit(configMaps, "edited", editValue)
		r.save("a.yaml", configMap("same"), configMap("edited"), configMap("new"), ensured(configMap("released")),
			ensured(configMap("ensured")), widgetCRD, addon("example.com/v1", "Widget", "default/w"))
		r.TakeWrites()

		r.dryRun = true
		log := r.expectOnce(true,
			`Would update queue="addons" key="ConfigMap default/edited"`,
			`Would prune queue="addons" key="ConfigMap default/gone"`,
			`Would create queue="addons" key="ConfigMap default/new"`,
			`Would create queue="addons" key="ConfigMap default/ensured"`,
			`Would create queue="addons" key="Widget.example.com default/w"`,
			`Would stop reconciling queue="addons" key="ConfigMap default/released"`)
		if strings.Contains(log, "default/same") {
			r.t.Error("an object that would not change is mentioned")
		}
		for _, write := range r.TakeWrites() {
			if !strings.HasSuffix(write, "(dry run)") {
				r.t.Errorf("a real write: %s", write)
			}
		}

		r.save("b.yaml", addon("example.com/v9", "Widget", "x"))
		r.expectOnce(false, "b.yaml: document 1", "not served")
	})
}

func TestAShadowReportsWhatItWouldDo(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", configMap("same"), configMap("gone"))
		r.expectOnce(true)
		r.save("a.yaml", configMap("same"), configMap("new"))
		var changed []string
		r.once = true
		succeed(reconq.Run(r.t.Context(), r.account(), "addonmanager", r.setup,
			informer.WithShadow(func(c informer.Change) { changed = append(changed, c.Key.Name) })))
		slices.Sort(changed)
		if !slices.Equal(changed, []string{"gone", "new"}) || r.get(configMaps, "gone") == nil {
			r.t.Errorf("it reported %v; want gone and new, and no change", changed)
		}
	})
}

func TestAnEnsureExistsObjectWithAMistypedFieldIsRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", ensured(deployment("replicaz: 3,", "")))
		r.expectOnce(false, "a.yaml: document 1", "replicaz")
		if r.get(deployments, "web") != nil {
			r.t.Error("it was created without the field")
		}
	})
}

func TestWhatTheServerSaysOfASecretIsWithheld(t *testing.T) {
	withRig(t, func(r *rig) {
		r.save("a.yaml", addon("v1", "Secret", "a", "stringData: {password: hunter2}"))
		r.Fail(informertest.Fault{Verb: "patch", Err: apierrors.NewInternalError(errors.New("bad value hunter2"))})
		if log := r.expectOnce(false, `a.yaml: document 1: applying secrets \"default/a\": the server answered 500`); strings.Contains(log, "hunter2") {
			r.t.Error("the log quotes the Secret")
		}
	})
}

func TestPruneTakesKindsAndNothingElse(t *testing.T) {
	var l kindList
	const good = "v1/Pod, policy/v1/PodDisruptionBudget"
	if err := l.Set(good); err != nil || l.String() != good {
		t.Errorf("Set gave %q and %v", l.String(), err)
	}
	for _, bad := range []string{"", "Pod", "v1/", "v1/pods", "apps/v1", "a/b/c/Kind"} {
		if l.Set(bad) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
