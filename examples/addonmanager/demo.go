package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/examples/internal/demo"
	"github.com/reconq/reconq/internal/apiserver"
)

func (o *options) story(ctx context.Context, d *demo.Demo) error {
	*o = options{dir: d.Dir, period: time.Minute, settle: 100 * time.Millisecond}
	s := &admin{Demo: d}
	s.save("dns", configMapYAML("dns", reconcileMode, "shipped"))
	s.save("limits", configMapYAML("limits", ensureExistsMode, "shipped"))
	if err := d.Start(ctx); err != nil {
		return err
	}
	s.expect(ctx, "dns", "shipped")
	s.expect(ctx, "limits", "shipped")
	s.tell("The folder holds two ConfigMaps, dns (Reconcile) and limits (EnsureExists). Both are created.")

	s.edit(ctx, "limits")
	s.edit(ctx, "dns")
	s.expect(ctx, "dns", "shipped")
	s.expect(ctx, "limits", "edited")
	s.tell("Someone edits both. dns is repaired, and limits keeps the edit.")

	s.save("dns", "data: [oops\n")
	s.save("proxy", configMapYAML("proxy", reconcileMode, "shipped"))
	s.expect(ctx, "proxy", "shipped")
	s.expect(ctx, "dns", "shipped")
	s.tell("dns.yaml is saved with a mistake. A new proxy.yaml is still applied, and dns is not pruned.")

	s.remove("dns")
	s.remove("limits")
	s.expect(ctx, "dns", absent)
	s.expect(ctx, "limits", "edited")
	s.tell("dns.yaml and limits.yaml are removed. dns is pruned, and limits stays.")

	if s.err != nil || !d.StaysUp {
		return s.err
	}
	d.Say("The server will fail every request for the next addon.")
	_, err := d.Server.Fail(apiserver.Fault{Resource: "configmaps", Name: "stuck"})
	s.save("stuck", configMapYAML("stuck", reconcileMode, "shipped"))
	return errors.Join(err, s.err)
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

const absent = "absent"

// An admin acts out the story, and does nothing more after the first error.
type admin struct {
	*demo.Demo
	err error
}

func (s *admin) tell(line string) {
	if s.err == nil {
		s.Say("%s", line)
	}
}

func (s *admin) save(name, content string) {
	if s.err == nil {
		s.err = os.WriteFile(filepath.Join(s.Dir, name+".yaml"), []byte(content), 0o600)
	}
}

func (s *admin) remove(name string) {
	if s.err == nil {
		s.err = os.Remove(filepath.Join(s.Dir, name+".yaml"))
	}
}

func (s *admin) edit(ctx context.Context, name string) {
	if s.err == nil {
		_, s.err = s.Kube.CoreV1().ConfigMaps(metav1.NamespaceDefault).
			Patch(ctx, name, types.MergePatchType, []byte(`{"data": {"value": "edited"}}`), metav1.PatchOptions{})
	}
}

func (s *admin) expect(ctx context.Context, name, want string) {
	if s.err != nil {
		return
	}
	s.err = s.Await(ctx, name+" is "+want, func() error {
		got, err := s.Kube.CoreV1().ConfigMaps(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err) && want == absent:
			return nil
		case err == nil && got.Data["value"] != want:
			return fmt.Errorf("it is %s", got.Data["value"])
		}
		return err
	})
}
