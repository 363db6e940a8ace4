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
		"with a byte-order mark":      "\uFEFF" + clean,
		"with CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
		"with CR":                     strings.ReplaceAll(clean, "\n", "\r"),
		"in UTF-16":                   utf16,
		"with no final newline":       strings.TrimSpace(clean),
		"ending in a full buffer":     strings.TrimSpace(clean) + strings.Repeat(" ", 4096-len(last)),
		"among comments and Secrets":  "# Note\n---\n---\n{apiVersion: v1, kind: Secret}\n---\n" + clean,
		"twice":                       clean + "---\n" + clean,
		"as a JSON stream":            head + `"Role", ` + role + "}" + head + `"RoleBinding", ` + binding + "}",
		"in lists":                    `{"kind": "List", "items": [` + head + `"Role", ` + role + "}]}" + head + `"RoleBindingList", "items": [{` + binding + "}]}",
		"with a merged alias":         strings.Replace(clean, last, "subjects: [{<<: [&u {kind: User, name: ann}, *u], name: José}]", 1),
		"as a JSON stream after YAML": "# Note\n---\n" + head + `"Role", ` + role + "}" + head + `"RoleBinding", ` + binding + "}",
		"by kubectl get":              strings.ReplaceAll(clean, "{name: a}", `{name: a, namespace: default, uid: u, resourceVersion: "7"}`),
	} {
		if diff := cmp.Diff(want.objects, read(t, content).objects); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAMistakeNamesTheFileAndTheDocumentButNoValue(t *testing.T) {
	for content, want := range map[string]string{
		"data:\n\tkey: hunter2":                                       ", document 2: yaml: line 2: found character that cannot start any token",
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

func TestADocumentThatWouldBeReadInPartOrGrowHugeIsRefused(t *testing.T) {
	const (
		block   = rbacV1 + "kind: Role\nmetadata: {name: hunter2}\n"
		flow    = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: hunter2}}\n"
		tooMuch = "the file's aliases add over 4 MiB"
	)
	aliased := func(times int) string {
		return "apiVersion: v1\nkind: Secret\na: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", times) + "]\n---\n"
	}
	for name, c := range map[string]struct{ content, want string }{
		"joined by cat":            {block + block, "2: its line 4 repeats a key; is a --- missing between two objects?"},
		"joined in braces":         {flow + flow, "2: text follows its object; is a --- missing?"},
		"with an inner key twice":  {block + "rules:\n- verbs: [a]\n  verbs: [b]", "2: its line 6 repeats a key; is a --- missing between two objects?"},
		"with a long aliased text": {aliased(5), "2: " + tooMuch},
		"with aliases that add up": {aliased(3) + aliased(3), "3: " + tooMuch},
		"with an alias of itself":  {"a: &a [*a" + strings.Repeat(",0", 100_000) + "]", "2: " + tooMuch},
	} {
		path := writeFile(t, t.TempDir(), "a.yaml", manifest("ClusterRole", "")+c.content)
		if _, err := readManifests([]string{path}, "default"); fmt.Sprint(err) != path+", document "+c.want {
			t.Errorf("%s: got %v, want document %s", name, err, c.want)
		}
	}
}

// FuzzDocumentsSplitTheSameAsJSON checks that a file's documents are JSON, and that a stream of them splits
// into the same documents again.
func FuzzDocumentsSplitTheSameAsJSON(f *testing.F) {
	f.Add(manifest("Role", "rules: [&r {verbs: [get]}, {<<: *r}]") + "# nothing\r---\r" + manifest("ClusterRole", ""))
	f.Add(`{"kind": "Role"} {"kind": "List", "items": [1.5, null]}`)
	f.Add("kind: Role\nkind: ClusterRole")

	f.Fuzz(func(t *testing.T, text string) {
		documents, err := split(text)
		if err != nil || len(documents) == 0 {
			return
		}
		var stream strings.Builder
		for _, document := range documents {
			fmt.Fprintf(&stream, "%s\n", document)
		}
		if again, err := split(stream.String()); err != nil || !cmp.Equal(again, documents) {
			t.Fatalf("%s splits into %s and %v", documents, again, err)
		}
	})
}
