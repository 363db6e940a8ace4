package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const rbacV1 = "apiVersion: rbac.authorization.k8s.io/v1\n"

// manifest returns a document for the object "a". rest is the YAML of its other fields.
func manifest(kind, rest string) string {
	return rbacV1 + "kind: " + kind + "\nmetadata: {name: a}\n" + rest + "\n---\n"
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, content string) *manifests {
	t.Helper()
	m, err := readManifests([]string{writeFile(t, t.TempDir(), "a.yaml", content)}, "default")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	last := "subjects: [{kind: User, name: José}]"
	clean := manifest("Role", "") + rbacV1 + "kind: RoleBinding\nmetadata: {name: a}\n" + last + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	const role, binding = `"metadata": {"name": "a"}`, `"metadata": {"name": "a"}, "subjects": [{"kind": "User", "name": "Jos\u00e9"}]`
	const head = `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": `
	want := read(t, clean)
	for name, content := range map[string]string{
		"with a byte-order mark":     "\uFEFF" + clean,
		"with CRLF":                  strings.ReplaceAll(clean, "\n", "\r\n"),
		"with CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"in UTF-16":                  utf16,
		"with no final newline":      strings.TrimSpace(clean),
		"ending in a full buffer":    strings.TrimSpace(clean) + strings.Repeat(" ", 4096-len(last)),
		"among comments and Secrets": "# Note\n---\n---\n{apiVersion: v1, kind: Secret}\n---\n" + clean,
		"twice":                      clean + "---\n" + clean,
		"as a JSON stream":           head + `"Role", ` + role + "}" + head + `"RoleBinding", ` + binding + "}",
		"in lists":                   `{"kind": "List", "items": [` + head + `"Role", ` + role + "}]}" + head + `"RoleBindingList", "items": [{` + binding + "}]}",
		"by kubectl get":             strings.ReplaceAll(clean, "{name: a}", `{name: a, namespace: default, uid: u, resourceVersion: "7"}`),
	} {
		if diff := cmp.Diff(want.objects, read(t, content).objects); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAMistakeNamesTheFileAndTheDocumentButNoValue(t *testing.T) {
	for content, want := range map[string]string{
		"data:\n\tkey: hunter2":                                       ", document 2: error converting YAML to JSON: yaml: line 2: found character that cannot start any token",
		"key: *hunter2":                                               ", document 2: it is not valid YAML or JSON",
		"key: !!int hunter2":                                          ", document 2: it is not valid YAML or JSON",
		"key: !!int 'yaml: line 1: hunter2'":                          ", document 2: it is not valid YAML or JSON",
		"a: b\n--- hunter2":                                           ", document 2: it is not valid YAML or JSON",
		"hunter2":                                                     ", document 2: it is not an object with an apiVersion and a kind",
		"data: {key: hunter2}":                                        ", document 2: it is not an object with an apiVersion and a kind",
		"{kind: List, items: [{key: hunter2}]}":                       ", document 2: item 1: it is not an object with an apiVersion and a kind",
		rbacV1 + "kind: hunter2":                                      ", document 2: its kind is not Role, ClusterRole, RoleBinding or ClusterRoleBinding",
		"{apiVersion: hunter2/v1, kind: Role}":                        ", document 2: its apiVersion is not rbac.authorization.k8s.io/v1",
		rbacV1 + "kind: Role":                                         ", document 2: it has no metadata.name",
		manifest("Role", "rules: [{resourceName: hunter2}]"):          `, document 2: strict decoding error: unknown field "rules[0].resourceName"`,
		manifest("Role", "rules: [{verbs: hunter2}]"):                 ", document 2: rules.verbs must be of type []string",
		rbacV1 + "kind: Role\nmetadata: {creationTimestamp: hunter2}": ", document 2: a field of its metadata is malformed",
		manifest("ClusterRole", "rules: [{verbs: [hunter2]}]"):        ", document 2: it defines the same object as FILE, document 1, but differently",
		"# Jos\xe9":                      ": encoding: invalid UTF-8",
		strings.Repeat("#", maxFileSize): " is larger than 4 MiB",
	} {
		path := writeFile(t, t.TempDir(), "a.yaml", manifest("ClusterRole", "")+content)
		_, err := readManifests([]string{path}, "default")
		if got := strings.ReplaceAll(fmt.Sprint(err), path, "FILE"); got != "FILE"+want {
			t.Errorf("%.80q gives\n%s, want\nFILE%s", content, got, want)
		}
	}
}

func TestAFolderStandsForItsVisibleManifests(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, ".hidden.yaml", "nonsense")
	writeFile(t, dir, "README.md", "nonsense")
	if _, err := readManifests([]string{dir}, "shop"); fmt.Sprint(err) != "no role or binding is defined in "+dir {
		t.Errorf("a folder with no manifest gives %v", err)
	}
	writeFile(t, dir, "a.YML", manifest("Role", ""))
	writeFile(t, dir, "b.yaml", manifest("ClusterRole", ""))
	m, err := readManifests([]string{dir}, "shop")
	if err != nil || fmt.Sprint(m.keys) != "[Role shop/a ClusterRole a]" {
		t.Errorf("got %v, %v", m, err)
	}
}
