package bridge_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestAModuleOnTheOldestControllerRuntimeKeepsItsVersions(t *testing.T) {
	const oldest = "sigs.k8s.io/controller-runtime@v0.22.0"
	dir := t.TempDir()
	run := func(args ...string) string { return harness.Exec(t, "go", append([]string{"-C", dir}, args...)...) }
	// versionsWith returns the Kubernetes modules that a program which imports pkg is built from.
	versionsWith := func(file, pkg string) []string {
		check(os.WriteFile(filepath.Join(dir, file), []byte("package operator\nimport _ \""+pkg+"\"\n"), 0o600))
		modules := strings.Fields(run("list", "-mod=mod", "-deps", "-f", "{{with .Module}}{{.Path}}@{{.Version}}{{end}}"))
		slices.Sort(modules)
		return slices.DeleteFunc(slices.Compact(modules), func(m string) bool {
			return !strings.Contains(m, "k8s.io/") || strings.HasPrefix(m, "k8s.io/component-helpers@") // The operator had none of that.
		})
	}
	run("mod", "init", "example.com/operator")
	run("mod", "edit", "-require", oldest)
	before := versionsWith("main.go", "sigs.k8s.io/controller-runtime")
	if !slices.Contains(before, oldest) {
		t.Fatalf("the operator is built from %v", before)
	}

	const module = "github.com/reconq/reconq"
	run("mod", "edit", "-require", module+"/informer/bridge@v0.0.0",
		"-replace", module+"="+harness.Path(t), "-replace", module+"/informer/bridge="+harness.Path(t, "informer", "bridge"))
	if diff := cmp.Diff(before, versionsWith("bridge.go", module+"/informer/bridge")); diff != "" {
		t.Errorf("(-before +after):\n%s", diff)
	}
}
