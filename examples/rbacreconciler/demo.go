package main

import (
	"context"
	"errors"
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

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	*o = options{paths: []string{d.Dir}, namespace: metav1.NamespaceDefault, period: defaultPeriod, out: o.out}
	if err := os.WriteFile(filepath.Join(d.Dir, "reader.yaml"), []byte(demoManifest), 0o600); err != nil {
		return err
	}
	roles := d.Kube.RbacV1().Roles("shop")
	awaitVerbs := func(want string) error {
		return d.Await(ctx, "the role allows "+want, func() error {
			role, err := roles.Get(ctx, "reader", metav1.GetOptions{})
			if err == nil && verbsOf(role) != want {
				return fmt.Errorf("it allows %s", verbsOf(role))
			}
			return err
		})
	}

	d.Say("A manifest lets the role shop/reader get and list Pods. Not even the namespace exists.")
	if err := errors.Join(d.Start(ctx), awaitVerbs("[get list]")); err != nil {
		return err
	}

	d.Say("Someone makes it get and watch. What is missing comes back, and what was added stays.")
	patch := `{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get","watch"]}]}`
	if _, err := roles.Patch(ctx, "reader", types.MergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		return err
	}
	if err := awaitVerbs("[get watch list]"); err != nil {
		return err
	}

	if !d.StaysUp {
		d.Stop()
		d.Say("It is started again with -remove-extra-permissions.")
		o.removeExtraPermissions = true
		return errors.Join(d.Start(ctx), awaitVerbs("[get list]"))
	}
	d.Say("The role is deleted, and the server will fail to create it.")
	if _, err := d.Server.Fail(apiserver.Fault{Verb: "create", Resource: "roles"}); err != nil {
		return err
	}
	return roles.Delete(ctx, "reader", metav1.DeleteOptions{})
}

func verbsOf(role *rbacv1.Role) string {
	var verbs []string
	for _, rule := range role.Rules {
		verbs = append(verbs, rule.Verbs...)
	}
	return fmt.Sprint(verbs)
}
