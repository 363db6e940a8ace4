package informertest_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/informer"
	"github.com/reconq/reconq/informer/informertest"
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "objects.yaml")
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAControllerRunsOnTheRightsOfItsManifest(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		cluster := informertest.NewCluster(t, informertest.WithFiles("testdata/deploy.yaml"), informertest.WithObjects(configMap("a")))
		client := must(informer.NewClient(cluster.ConfigAs("mirror-system", "mirror")))
		cluster.Run(client, newMirror(client))
		cluster.Settle()
		lines(t, cluster.TakeWrites(), "create secrets default/a")
	})
}

func TestAProgramThatLacksARightFailsItsKeys(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		manifest := strings.Replace(string(must(os.ReadFile("testdata/deploy.yaml"))), "- create", "- update", 1)
		cluster := informertest.NewCluster(t, informertest.WithFiles(writeFile(t, manifest)), informertest.WithObjects(configMap("a")))
		cluster.Start(func(ctx context.Context) error {
			return reconq.Run(ctx, cluster.ConfigAs("mirror-system", "mirror"), "mirror", func(app *reconq.App) error {
				app.Add(newMirror(app.Client))
				return nil
			})
		})
		if errs := cluster.SettleFailing(); len(errs) != 1 || !strings.Contains(errs[0].Error(), `cannot create resource "secrets"`) {
			t.Errorf("got %v", errs)
		}
	})
}

// rendered has the comments and empty documents of a Helm chart's output.
const rendered = `---
# Source: chart/templates/disabled.yaml
---
# Source: chart/templates/maps.yaml
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: first}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: ignored}}
---
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  annotations:
data:
  k: |
    café
`

func TestAFileGivesTheSameObjectsHoweverItWasSaved(t *testing.T) {
	const asJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"k": "café\n"}}`
	for name, text := range map[string]string{
		"plain": rendered, "BOM": "\ufeff" + rendered, "CRLF": strings.ReplaceAll(rendered, "\n", "\r\n"), "no final newline": strings.TrimSpace(rendered),
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(rendered)), "JSON": asJSON + asJSON,
		"CR": strings.ReplaceAll(rendered, "\n", "\r"),
	} {
		maps := informer.NewWriter[*corev1.ConfigMap](informertest.NewCluster(t, informertest.WithFiles(writeFile(t, text))).Client())
		if got := must(maps.GetLive(t.Context(), key("a"))).Data["k"]; got != "café\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestABadFileIsNamedWithItsDocument(t *testing.T) {
	const good = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n---\n"
	for document, cause := range map[string]string{
		"a: [":           "line 1",
		"just some text": "not an object",
		"kind: Secret":   "apiVersion",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, date: {}}":            `unknown field "date"`,
		"{apiVersion: v1, kind: Secret, metadata: {name: A}}":                      "metadata.name",
		"{apiVersion: v1, kind: List, items: [{}]}":                                "item 1",
		"{apiVersion: example.com/v1, kind: Gadget, metadata: {name: a}}":          "not served",
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, a: 1}":    `unknown field "a"`,
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, size: 0}": "size",
	} {
		path := writeFile(t, good+document)
		failsWith(t, func(t testing.TB) { informertest.NewCluster(t, informertest.WithFiles(path, "testdata/crd")) }, path+": document 2", cause)
	}
	empty := t.TempDir()
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t, informertest.WithFiles(empty)) }, empty, "holds no object")
	failsWith(t, func(t testing.TB) { informertest.NewCluster(t, informertest.WithFiles("missing.yaml")) }, "missing.yaml")
}

func TestClustersThatShareAFileShareNoState(t *testing.T) {
	path := writeFile(t, rendered)
	read := func() *corev1.ConfigMap {
		return must(informer.NewWriter[*corev1.ConfigMap](informertest.NewCluster(t, informertest.WithFiles(path)).Client()).GetLive(t.Context(), key("a")))
	}
	if first, second := read(), read(); first.UID == second.UID {
		t.Errorf("both have the UID %s", first.UID)
	}
	check(os.WriteFile(path, []byte(strings.Replace(rendered, "café", "tea", 1)), 0o600))
	lines(t, []string{read().Data["k"]}, "tea\n")
}

type phasedWidget struct {
	Widget `json:",inline"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

func TestAnInitialObjectsStatusIsCheckedOnlyIfItIsSet(t *testing.T) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(widgetKind, &phasedWidget{})
	widget := &phasedWidget{Widget: Widget{ObjectMeta: configMap("a").ObjectMeta, Size: 1}}
	start := func(t testing.TB) {
		informertest.NewCluster(t, informertest.WithScheme(scheme), informertest.WithFiles("testdata/crd"), informertest.WithObjects(widget))
	}
	start(t)
	widget.Status.Phase = "Other"
	failsWith(t, start, "status.phase")
}

func TestTheItemsOfATypedListNeedNoKind(t *testing.T) {
	const list = `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}, "data": {"k": "v"}}]}`
	cluster := informertest.NewCluster(t, informertest.WithFiles(writeFile(t, list)))
	got := must(informer.NewWriter[*corev1.ConfigMap](cluster.Client()).GetLive(t.Context(), key("a")))
	lines(t, []string{got.Data["k"]}, "v")
	failsWith(t, func(tb testing.TB) {
		informertest.NewCluster(tb, informertest.WithFiles(writeFile(t, strings.Replace(list, "ConfigMapList", "List", 1))))
	}, "item 1: not an object with an apiVersion and a kind")
}
