package main

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer/informertest"
)

func TestNoFaultLeavesARightMissingOrGivesOneAway(t *testing.T) {
	path := writeFile(t, t.TempDir(), "a.yaml", roleFor("get")+bindingOf("ann", "a"))
	old := &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: "old"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: "User", Name: "bob"}},
	}
	informertest.Explore(t, func() informertest.Scenario {
		return informertest.Scenario{
			Cluster: []informertest.Option{informertest.WithFiles("rbac.yaml"), informertest.WithObjects(old)},
			Controller: func(ctx context.Context, cfg *rest.Config) error {
				cfg.Impersonate.UserName = "system:serviceaccount:reconq-examples:rbacreconciler"
				o := options{paths: []string{path}, namespace: "shop", period: time.Hour, out: io.Discard}
				return reconq.Run(ctx, cfg, "rbacreconciler", o.setup)
			},
			Steps: []informertest.Actor{func(ctx context.Context, cfg *rest.Config) error {
				patch := []byte(`{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["list"]}]}`)
				_, err := rbacclient.NewForConfigOrDie(cfg).Roles("shop").Patch(ctx, "a", types.MergePatchType, patch, metav1.PatchOptions{})
				return err
			}},
			Finally: func(ctx context.Context, cfg *rest.Config) error {
				client := rbacclient.NewForConfigOrDie(cfg)
				role, err := client.Roles("shop").Get(ctx, "a", metav1.GetOptions{})
				if err != nil {
					return err
				}
				b, err := client.RoleBindings("shop").Get(ctx, "a", metav1.GetOptions{})
				if err == nil && (verbsOf(role) != "[list get]" || b.RoleRef.Name != "a" || len(b.Subjects) != 1 || b.Subjects[0].Name != "ann") {
					err = fmt.Errorf("the role allows %s, and %v are bound to %s", verbsOf(role), b.Subjects, b.RoleRef.Name)
				}
				return err
			},
		}
	})
}
