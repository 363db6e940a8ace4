package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) {
	*o = options{dir: d.Dir, period: time.Minute, settle: 100 * time.Millisecond}
	configMaps := d.Kube.CoreV1().ConfigMaps(metav1.NamespaceDefault)
	save := func(name, content string) { d.Check(os.WriteFile(filepath.Join(d.Dir, name), []byte(content), 0o600)) }
	expect := func(want string) {
		d.Expect(ctx, "the cluster has", want, func() (string, error) {
			list, err := configMaps.List(ctx, metav1.ListOptions{})
			var values []string
			for _, cm := range list.Items {
				values = append(values, cm.Name+"="+cm.Data["value"])
			}
			return strings.Join(values, " "), err
		})
	}

	d.Say("The folder holds two ConfigMaps, dns (Reconcile) and limits (EnsureExists). Both are created.")
	save("dns.yaml", configMapYAML("dns", reconcileMode, "shipped"))
	save("limits.yaml", configMapYAML("limits", ensureExistsMode, "shipped"))
	d.Start(ctx)
	expect("dns=shipped limits=shipped")

	d.Say("Someone edits both. dns is repaired, and limits keeps the edit.")
	for _, name := range []string{"limits", "dns"} {
		d.Must(configMaps.Patch(ctx, name, types.MergePatchType, []byte(`{"data": {"value": "edited"}}`), metav1.PatchOptions{}))
	}
	expect("dns=shipped limits=edited")

	d.Say("dns.yaml is saved with a mistake. A new proxy.yaml is still applied, and dns is not pruned.")
	save("dns.yaml", "data: [oops\n")
	save("proxy.yaml", configMapYAML("proxy", reconcileMode, "shipped"))
	expect("dns=shipped limits=edited proxy=shipped")

	d.Say("dns.yaml and limits.yaml are removed. dns is pruned, and limits stays.")
	d.Check(os.Remove(filepath.Join(d.Dir, "dns.yaml")))
	d.Check(os.Remove(filepath.Join(d.Dir, "limits.yaml")))
	expect("limits=edited proxy=shipped")

	if d.StaysUp {
		d.Say("The server will fail every request for the next addon.")
		d.Fail(apiserver.Fault{Resource: "configmaps", Name: "stuck"})
		save("stuck.yaml", configMapYAML("stuck", reconcileMode, "shipped"))
	}
}

func configMapYAML(name, mode, value string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata:
  name: %s
  labels: {%s: %s}
data: {value: %s}
`, name, modeLabel, mode, value)
}
