package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

const (
	plainYAML = `apiVersion: v1
kind: ConfigMap
metadata:
  name: a
  labels: {addonmanager.kubernetes.io/mode: Reconcile}
data:
  text: |
    é/😀
`
	plainJSON = `{"apiVersion": "v1", "kind": "ConfigMap",
	"metadata": {"name": "a", "labels": {"addonmanager.kubernetes.io/mode": "Reconcile"}},
	"data": {"text": "é\/\ud83d\ude00\n"}}`
)

// spellings are files that all define the same one object.
var spellings = map[string]string{
	"plain.yaml":    plainYAML,
	"crlf.YML":      strings.ReplaceAll(plainYAML, "\n", "\r\n"),
	"cr.yaml":       strings.ReplaceAll("---\n---\n"+plainYAML, "\n", "\r"),
	"bom.yaml":      "\ufeff" + plainYAML,
	"utf16le.yaml":  must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainYAML)),
	"utf16be.json":  must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(plainJSON)),
	"empties.yaml":  "# head\n---\n---\n# nothing\n--- # one\n" + plainYAML + "...\n---\n",
	"exported.yaml": strings.Replace(plainYAML, "  name:", "  uid: x\n  resourceVersion: '7'\n  managedFields: [{}]\n  creationTimestamp: null\n  name:", 1),
	"list.yaml":     "kind: List\nitems:\n- " + strings.ReplaceAll(plainYAML, "\n", "\n  "),
	"unended.yaml":  strings.TrimSuffix(plainYAML, "\n"),
	"joined.yaml":   "\ufeff# one\n---\n" + "\ufeff" + plainYAML,
	"repeated.yaml": "data: {old: x}\n" + plainYAML,
	"aliases.yaml":  strings.NewReplacer("name: a", "<<: {name: a}", "kind:", "kind: &k", "\ndata:", "\ndata: *k\ndata:").Replace(plainYAML),
	"json.yaml":     plainJSON,
	"kindless.json": `{"apiVersion": "v1", "kind": "ConfigMapList", "items": [` + strings.Replace(plainJSON, `"apiVersion": "v1", "kind": "ConfigMap",`, "", 1) + "]}",
	"plain.Json":    plainJSON,
	"lists.json":    `{"kind": "List", "items": []} {"kind": "ConfigMapList", "items": [` + plainJSON + "]}\n",
}

// mistakes are files with the start of their errors. None may be quoted.
var mistakes = map[string]struct{ content, want string }{
	"tab.yaml":       {plainYAML + "stringData:\n\tpassword: hunter2\n", "document 1: invalid YAML near the document's line 10"},
	"second.yaml":    {"# head\n---\n" + plainYAML + "---\n---\na: b\nc: hunter2: d\n", "document 2: invalid YAML near the document's line"},
	"alias.yaml":     {plainYAML + "password: *hunter2\n", "document 1: invalid YAML or JSON"},
	"int.yaml":       {plainYAML + "password: !!int hunter2\n", "document 1: invalid YAML or JSON"},
	"template.yaml":  {plainYAML + "password: {{ hunter2 }}\n", "document 1: invalid YAML or JSON"},
	"separator.yaml": {plainYAML + "--- hunter2\n", "document 1: invalid YAML or JSON"},
	"latin1.json":    {strings.Replace(plainJSON, "é", "hunter2\xe9", 1), "the file is neither UTF-8"},
	"zeros.yaml":     {plainYAML + "\x00\x00", "the file is neither UTF-8"},
	"text.yaml":      {plainYAML + "---\nhunter2\n", "document 2: an object needs"},
	"list.yaml":      {"kind: List\nitems: [hunter2]", "document 1, item 1: an object needs"},
	"cutlist.yaml":   {"kind: List\nitems:", "document 1: an object needs"},
	"label.yaml":     {strings.Replace(plainYAML, "}", ", hunter2: 1}", 1), "document 1: metadata.labels must"},
	"namespace.yaml": {strings.Replace(plainYAML, "name: a", "name: a\n  namespace: 7", 1), "document 1: metadata.namespace must"},
	"joined.yaml":    {plainYAML + plainYAML, "a document has kind twice"},
	"ended.yaml":     {plainYAML + "...\n" + plainYAML, "a document has kind twice"},
	"cycle.yaml":     {"\na: &a [*a]", "the file's aliases expand"},
	"bare.json":      {`{"password": hunter2 "a": 1}`, "document 1: invalid JSON at byte 14"},
	"cut.json":       {plainJSON[:len(plainJSON)-1], "document 1: invalid"},
}

func TestEverySpellingGivesTheSameObject(t *testing.T) {
	want := map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"text": "é/😀\n"},
		"metadata": map[string]any{"name": "a", "labels": map[string]any{modeLabel: reconcileMode}},
	}
	for path, content := range spellings {
		got, err := parseFile(file{path: path, content: content})
		if err != nil || len(got) != 1 {
			t.Errorf("%s: %d objects and %v", path, len(got), err)
		} else if diff := cmp.Diff(want, got[0].Object); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
}

func TestAMistakeIsNamedByFileAndDocumentAndNeverQuoted(t *testing.T) {
	for path, c := range mistakes {
		got, err := parseFile(file{path: path, content: c.content})
		if len(got) > 0 || err == nil || !strings.HasPrefix(err.Error(), path+": "+c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %d objects and %v, want none and %q", path, len(got), err, c.want)
		}
	}
}

func TestALastLineWithNoNewlineIsReadWhateverItsLength(t *testing.T) {
	for _, length := range []int{4095, 4096, 8192} {
		value := strings.Repeat("x", length-len("  last: "))
		got := must(parseFile(file{content: plainYAML + "  last: " + value}))
		if fieldsOf(got[0].Object["data"])["last"] != value {
			t.Errorf("a line of %d bytes is lost", length)
		}
	}
}

func TestAFileThatWouldExhaustMemoryIsRefusedBeforeItIsDecoded(t *testing.T) {
	nested := []string{"a0: &a0 [x]"}
	for i := range 20 {
		nested = append(nested, fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]", i+1, i))
	}
	for name, c := range map[string]struct{ content, want string }{
		"nested aliases":           {strings.Join(nested, "\n"), "aliases expand"},
		"a list that holds itself": {"a: &a [*a" + strings.Repeat(",0", 400_000) + "]", "aliases expand"},
		"a long alias":             {"[&a " + strings.Repeat("x", 1<<16) + strings.Repeat(", *a", 1<<12) + "]", "aliases expand"},
		"many small bombs":         {strings.Repeat("---\n[&a [x,x,x,x,x,x,x,x,x], &b [*a,*a,*a,*a,*a,*a,*a,*a,*a], *b,*b,*b,*b,*b]\n", 1000), "aliases expand"},
		"8,000,000 zeros":          {"a: [" + strings.Repeat("0,", 8_000_000) + "]", "too many values"},
		"a list, line by line":     {strings.Repeat("- 0\n", 4_000_000), "too many values"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parseFile(file{content: c.content})
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), c.want) || used > 128 {
			t.Errorf("%s: got %v after %d MiB, want %q", name, err, used, c.want)
		}
	}
}

func TestNoValueIsVisitedOnceTheAliasesHaveUsedTheirRoom(t *testing.T) {
	var root yaml.Node
	succeed(yaml.Unmarshal([]byte("&a [*a"+strings.Repeat(",0", 1000)+"]"), &root))
	if room := spendOnAliases(&root, false, maxAliased); room >= 0 || room < -2*valueSize {
		t.Errorf("the walk ended with the room at %d, want it just below zero", room)
	}
}

func TestSubfoldersAndLinksAreReadOnceAndOtherFilesNotAtAll(t *testing.T) {
	r := rig{options: options{dir: t.TempDir()}}
	for _, name := range []string{"a.YAML", "sub/deep/b.yml", "sub/c.Json", "README.md", "a.yaml~", ".#a.yaml", ".git/d.yaml"} {
		r.save(name, "#")
	}
	link := filepath.Join(t.TempDir(), "link")
	succeed(os.Symlink(r.dir, link), os.Symlink("..", r.path("sub/up")), os.Symlink("a.YAML", r.path("z.yaml")))
	var got []string
	for _, f := range readFiles(link) {
		got = append(got, strings.TrimPrefix(f.path, link)+f.problem)
	}
	if diff := cmp.Diff([]string{"/a.YAML", "/sub/c.Json", "/sub/deep/b.yml"}, got); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

// FuzzParseFile checks that a file gives either an error that names it, or objects
// that can be copied and sent, and that read back the same.
func FuzzParseFile(f *testing.F) {
	for _, content := range spellings {
		f.Add(content)
	}
	for _, c := range mistakes {
		f.Add(c.content)
	}
	f.Add(widgetCRD + addon("v1", "Secret", "a/b", "stringData: &s {a: b, c: 1.5}", "data: {<<: *s}"))

	f.Fuzz(func(t *testing.T, content string) {
		manifests, err := parseFile(file{path: "f.yaml", content: content})
		if err != nil && (len(manifests) > 0 || !strings.HasPrefix(err.Error(), "f.yaml: ") || strings.Contains(err.Error(), "hunter2")) {
			t.Fatalf("%d objects and %q", len(manifests), err)
		}
		for _, m := range manifests {
			sent := string(must(json.Marshal(m.DeepCopy())))
			again, err := parseFile(file{path: "sent.json", content: sent})
			if err != nil || len(again) != 1 || keyOf(again[0].object) != keyOf(m.object) {
				t.Fatalf("%s reads back as %v and %v", sent, again, err)
			}
		}
	})
}
