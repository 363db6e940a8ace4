package handler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/reconq/reconq/handler"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

func TestOwnerMatchesTheGroupAndKindOfEveryReference(t *testing.T) {
	child := pod("a",
		childOf("current"),
		ownedBy("apps/v1beta2", "ReplicaSet", "older-version"),
		ownedBy("example.com/v1", "ReplicaSet", "other-group"),
		ownedBy("apps/v1", "StatefulSet", "other-kind"),
		ownedBy("v1", "Node", "core"))
	var keys journal
	q := newQueue(&keys)

	handler.Owner(q, replicaSet).OnAdd(child, false)
	keys.expectKeys(t, q, "ns/current", "ns/older-version")
	handler.ClusterOwner(q, schema.GroupKind{Kind: "Node"}).OnAdd(child, false)
	keys.expectKeys(t, q, "/core")
}

func TestOwnerQueuesOnlyTheUpdatesThatPassAPredicate(t *testing.T) {
	var keys journal
	q := newQueue(&keys)
	h := handler.Owner(q, replicaSet, handler.LabelsChanged)
	h.OnUpdate(pod("a", childOf("untouched")), pod("a", childOf("untouched"), version(2)))
	h.OnUpdate(pod("b", childOf("relabelled")), pod("b", childOf("relabelled"), version(2), kept))
	keys.expectKeys(t, q, "ns/relabelled")
}

func TestOwnerRefusesAKindThatCouldNeverMatch(t *testing.T) {
	for _, kind := range []schema.GroupKind{{Group: "apps"}, {Group: "apps/v1", Kind: "Deployment"}, {Group: "v1", Kind: "Service"}} {
		t.Run(kind.String(), func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, fmt.Sprintf("group %q", kind.Group)) {
					t.Errorf("panic: %s", got)
				}
			}()
			handler.Owner(newQueue(&journal{}), kind)
		})
	}
}

func TestOnlyAKeysOwnWriteLetsItGoOnWaiting(t *testing.T) {
	before, written := pod("a", kept, childOf("rs")), pod("a", kept, childOf("rs"), version(2))
	for name, c := range map[string]struct {
		deliver func(cache.ResourceEventHandler)
		runs    bool
	}{
		"the write itself": {func(h cache.ResourceEventHandler) { h.OnUpdate(before, written) }, false},
		"a later edit": {func(h cache.ResourceEventHandler) {
			h.OnUpdate(written, pod("a", kept, childOf("rs"), version(3)))
		}, true},
		"a move to another owner": {func(h cache.ResourceEventHandler) {
			h.OnUpdate(written, pod("a", kept, childOf("other"), version(3)))
		}, true},
		"a tombstone": {func(h cache.ResourceEventHandler) {
			h.OnDelete(cache.DeletedFinalStateUnknown{Key: "ns/a", Obj: written})
		}, true},
		"a changed UID": {func(h cache.ResourceEventHandler) { h.OnUpdate(written, pod("a", uid("v"), version(3))) }, true},
		"leaving the filter": {func(h cache.ResourceEventHandler) {
			h.OnUpdate(written, pod("a", childOf("rs"), version(3)))
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var runs journal
				owner := types.NamespacedName{Namespace: "ns", Name: "rs"}
				q := queue.New("test", queue.WithReconciler(func(ctx context.Context, key types.NamespacedName) error {
					if key != owner {
						return nil
					}
					runs.add("run")
					run.From(ctx).Wrote(run.Write{Alone: true, Change: run.Change{Version: run.Version{UID: written.UID, ResourceVersion: written.ResourceVersion}}})
					return queue.RetryAfter(errors.New("not yet"), time.Hour)
				}))
				q.Add(owner)
				go func() { _ = q.Run(t.Context()) }()
				synctest.Wait()
				runs.expect(t, "run")

				c.deliver(handler.Filtered(isKept, handler.Owner(q, replicaSet)))
				synctest.Wait()
				if c.runs {
					runs.expect(t, "run")
				} else {
					runs.expect(t)
				}
			})
		})
	}
}

func TestAKeyOfBothTheOldAndTheNewObjectRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keys journal
		q := newQueue(&keys)
		go func() { _ = q.Run(t.Context()) }()
		handler.Map(q, func(*corev1.Pod) []types.NamespacedName {
			synctest.Wait() // lets a key that is already queued finish
			return []types.NamespacedName{{Name: "shared"}}
		}).OnUpdate(pod("a"), pod("a", version(2)))
		synctest.Wait()
		keys.expect(t, "/shared")
	})
}
