package queue_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The linter sees only direct imports, so this test follows the indirect ones.
func TestQueueImportsNoRESTClientAndNoAPITypes(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "github.com/reconq/reconq/queue").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	contains(t, string(out), "k8s.io/apimachinery/pkg/types")
	for name := range strings.FieldsSeq(string(out)) {
		for _, banned := range []string{"k8s.io/client-go/rest", "k8s.io/client-go/tools/", "k8s.io/api/", "github.com/reconq/reconq/informer"} {
			if strings.HasPrefix(name, banned) {
				t.Errorf("package queue depends on %s", name)
			}
		}
	}
}
