package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

const demoManifest = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: shop}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
`

func (o *options) story(ctx context.Context, d *demo.Demo) {
	*o = options{paths: []string{d.Dir}, namespace: metav1.NamespaceDefault, period: defaultPeriod, out: o.out}
	roles := d.Kube.RbacV1().Roles("shop")
	expect := func(want string) {
		d.Expect(ctx, "the role allows", want, func() (string, error) {
			role, err := roles.Get(ctx, "reader", metav1.GetOptions{})
			return verbsOf(role), err
		})
	}

	d.Say("A manifest lets the role shop/reader get and list Pods. Not even the namespace exists.")
	d.Check(os.WriteFile(filepath.Join(d.Dir, "reader.yaml"), []byte(demoManifest), 0o600))
	d.Start(ctx)
	expect("[get list]")

	d.Say("Someone makes it get and watch. What is missing comes back, and what was added stays.")
	patch := `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get","watch"]}]}`
	d.Must(roles.Patch(ctx, "reader", types.MergePatchType, []byte(patch), metav1.PatchOptions{}))
	expect("[get watch list]")

	if d.StaysUp {
		d.Say("The role is deleted, and the server will fail to create it.")
		d.Fail(apiserver.Fault{Verb: "create", Resource: "roles"})
		d.Check(roles.Delete(ctx, "reader", metav1.DeleteOptions{}))
		return
	}
	d.Stop()
	d.Say("The program is started again with -remove-extra-permissions.")
	o.removeExtraPermissions = true
	d.Start(ctx)
	expect("[get list]")
}

func verbsOf(role *rbacv1.Role) string {
	var verbs []string
	for _, rule := range role.Rules {
		verbs = append(verbs, rule.Verbs...)
	}
	return fmt.Sprint(verbs)
}
