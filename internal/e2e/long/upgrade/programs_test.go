//go:build upgrade

package upgrade

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// withTodaysLibrary returns a copy of the working tree in which the files that match the patterns are the release's.
func withTodaysLibrary(t *testing.T, release string, patterns ...string) string {
	dir := t.TempDir()
	harness.Exec(t, "sh", "-c", `cd "$0" && git ls-files -z | xargs -0 cp --parents -t "$1"`, harness.Path(t), dir)
	for _, pattern := range patterns {
		todays, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range todays {
			check(t, os.RemoveAll(path))
		}
		olds, _ := filepath.Glob(filepath.Join(release, pattern))
		for _, path := range olds {
			harness.Exec(t, "cp", "-R", path, filepath.Join(dir, strings.TrimPrefix(path, release)))
		}
	}
	keepRequirements(t, release, dir)
	return dir
}

// keepRequirements adds to the module in dir each requirement of the release that the module has
// dropped. A user's program has a go.mod of its own, which goes on requiring what the program imports.
func keepRequirements(t *testing.T, release, dir string) {
	todays := requirements(t, dir)
	for path, version := range requirements(t, release) {
		if todays[path] == "" {
			harness.Exec(t, "go", "-C", dir, "get", path+"@"+version)
		}
	}
}

// requirements returns the version of each module that the go.mod in dir requires.
func requirements(t *testing.T, dir string) map[string]string {
	var file struct {
		Require []struct{ Path, Version string }
	}
	check(t, json.Unmarshal([]byte(harness.Exec(t, "go", "-C", dir, "mod", "edit", "-json")), &file))
	versions := map[string]string{}
	for _, module := range file.Require {
		versions[module.Path] = module.Version
	}
	return versions
}

func TestTheReleasesExamplesAndQuickstartPassTheirOwnTests(t *testing.T) {
	// The release's test of its manual reads the webhook from where the release had it.
	dir := withTodaysLibrary(t, unpackRelease(t), "examples", "internal/quickstart", "README.md", "docs", "internal/e2e/webhook")

	// The demos' helper passes on its flags through package launch, which no user can import.
	helper := filepath.Join(dir, "examples", "internal", "demo", "demo.go")
	source, err := os.ReadFile(helper)
	check(t, err)
	check(t, os.WriteFile(helper, []byte(strings.NewReplacer(
		"err := reconq.Run(launch.WithSettings(ctx, d.settings),", "setup, options := launch.Apply(d.settings, d.setup, d.options); err := reconq.Run(ctx,",
		"d.setup(app)", "setup(app)", "d.options...", "options...",
	).Replace(string(source))), 0o600))
	harness.Exec(t, "go", "-C", dir, "test", "-vet=off", "./examples/...", "./internal/quickstart/...")
}

func TestTheReleasesExampleFunctionsPrintTheSame(t *testing.T) {
	release := unpackRelease(t)
	packages := []string{"./handler", "./informer", "./informer/informertest", "./queue", "./queue/lease", "./queue/monitor"}
	var patterns []string
	for _, pkg := range packages {
		patterns = append(patterns, pkg+"/*_test.go")
	}
	dir := withTodaysLibrary(t, release, patterns...)
	// The release's other tests reach into the library, so only the Examples and their fixtures stay.
	kept := map[string]bool{
		"handler/fixture_test.go": true, "informer/fixture_test.go": true, "informer/network_test.go": true, "informer/widget_test.go": true,
		"informer/informertest/fixture_test.go": true, "informer/informertest/cluster_test.go": true,
	}
	want := 0
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			if name, _ := filepath.Rel(dir, path); strings.HasSuffix(name, "example_test.go") {
				source, err := os.ReadFile(path)
				check(t, err)
				want += strings.Count(string(source), "// Output:")
			} else if !kept[name] {
				check(t, os.Remove(path))
			}
		}
	}
	out := harness.Exec(t, "go", append([]string{"-C", dir, "test", "-vet=off", "-v", "-run", "^Example"}, packages...)...)
	if got := strings.Count(out, "--- PASS: Example"); got != want || want == 0 {
		t.Errorf("%d of the release's %d Examples have run:\n%s", got, want, out)
	}
}
