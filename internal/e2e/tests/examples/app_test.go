package examples

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestEveryDemoEndsWellOrStaysUpWithARetryingKey(t *testing.T) {
	t.Parallel()
	for _, name := range harness.Examples(t) {
		t.Run(name, func(t *testing.T) {
			binary := harness.Build(t, name)
			if code := harness.Run(t, binary, "-demo").Wait(); code != 0 {
				t.Fatalf("-demo exited with %d", code)
			}

			args := []string{"-demo", "-listen", "127.0.0.1:0"}
			if name != "endpointlease" { // It has no leader.
				args = append(args, "-leader-elect")
			}
			p := harness.Run(t, binary, args...)
			p.WaitForLog("The story is over")
			p.AwaitPage("/debug/queues?format=json", `"state":"retrying"`)
			p.Stop()
		})
	}
}

func TestADemoRefusesFlagsThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	binary := harness.Build(t, "nodelabels")
	for _, flag := range []string{"-kubeconfig=" + os.DevNull, "-shadow"} {
		p := harness.Run(t, binary, "-demo", flag)
		name, _, _ := strings.Cut(flag, "=")
		if code := p.Wait(); code != 2 || !strings.Contains(p.Log(), "takes no "+name) {
			t.Errorf("with %s it exited with %d, want 2 and the flag's name", flag, code)
		}
	}
}

// The copies go into one module, which has the library's requirements so that nothing is
// downloaded. They are compiled and not linked.
func TestEveryExampleBuildsInAnotherModuleWithoutItsDemo(t *testing.T) {
	t.Parallel()
	const library = "github.com/reconq/reconq"
	root, module := harness.Path(t), t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} {
		harness.Exec(t, "cp", filepath.Join(root, name), module)
	}
	harness.Exec(t, "go", "mod", "edit", "-C", module, "-module=example.com/copies", "-require="+library+"@v0.0.0", "-replace="+library+"="+root)
	for _, name := range harness.Examples(t) {
		copyExample(t, filepath.Join(root, "examples", name), filepath.Join(module, name))
	}
	imports := harness.Compile(t, "list", module, "-export", "-f", "{{.Imports}}", "./...")
	if strings.Contains(imports, library+"/examples") {
		t.Errorf("a copy still imports from the examples:\n%s", imports)
	}
}

// copyExample does as examples/README.md says.
func copyExample(t *testing.T, from, to string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(os.CopyFS(to, os.DirFS(from)))
	for _, pattern := range []string{"demo*.go", "*_test.go"} {
		paths, err := filepath.Glob(filepath.Join(to, pattern))
		must(err)
		for _, path := range paths {
			must(os.Remove(path))
		}
	}
	main := filepath.Join(to, "main.go")
	text, err := os.ReadFile(main)
	must(err)
	demoLines := regexp.MustCompile(`(?m)^\t(".*/examples/internal/demo"|demo\.Main\().*\n`)
	must(os.WriteFile(main, demoLines.ReplaceAll(text, nil), 0o600))
}
