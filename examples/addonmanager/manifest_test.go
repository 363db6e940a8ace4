package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	kyaml "sigs.k8s.io/yaml"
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
	"bom.yaml":      "\ufeff" + plainYAML,
	"utf16le.yaml":  must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainYAML)),
	"utf16be.json":  must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(plainJSON)),
	"empties.yaml":  "# head\n---\n---\n# nothing\n--- # one\n" + plainYAML + "...\n---\n",
	"exported.yaml": strings.Replace(plainYAML, "  name:", "  uid: x\n  resourceVersion: '7'\n  managedFields: [{}]\n  creationTimestamp: null\n  name:", 1),
	"list.yaml":     "kind: List\nitems:\n- " + strings.ReplaceAll(plainYAML, "\n", "\n  "),
	"plain.Json":    plainJSON,
	"lists.json":    `{"kind": "List", "items": []} {"kind": "ConfigMapList", "items": [` + plainJSON + "]}\n",
}

// mistakes are files with the start of their errors. None may be quoted.
var mistakes = map[string]struct{ content, want string }{
	"tab.yaml":       {plainYAML + "stringData:\n\tpassword: hunter2\n", ":10: invalid YAML"},
	"alias.yaml":     {plainYAML + "password: *hunter2\n", ":9: an alias has no anchor"},
	"tag.yaml":       {plainYAML + "password: !hunter2\n", ":9: a value has an unknown tag"},
	"int.yaml":       {plainYAML + "password: !!int hunter2\n", ":9: a value has an unknown tag"},
	"joined.yaml":    {plainYAML + plainYAML, ":9: a key is repeated"},
	"template.yaml":  {plainYAML + "password: {{ hunter2 }}\n", ":9: a key must be text"},
	"latin1.yaml":    {plainYAML + "password: hunter2\xe9\n", ":9: a control character, or"},
	"zeros.yaml":     {plainYAML + "\x00\x00", ":9: a control character, or"},
	"text.yaml":      {plainYAML + "---\nhunter2\n", ":10: an object needs"},
	"list.yaml":      {"kind: List\nitems: [hunter2]", ":1, item 1: an object needs"},
	"cutlist.yaml":   {"kind: List\nitems:", ":1: an object needs"},
	"mode.yaml":      {strings.Replace(plainYAML, "Reconcile", "hunter2", 1), ":1: the label"},
	"label.yaml":     {strings.Replace(plainYAML, "}", ", hunter2: 1}", 1), ":1: metadata.labels must"},
	"namespace.yaml": {strings.Replace(plainYAML, "name: a", "name: a\n  namespace: 7", 1), ":1: metadata.namespace must"},
	"cycle.yaml":     {"\na: &a [*a]", ":2: the file expands too far"},
	"bomb.yaml":      {"[&a " + strings.Repeat("x", 1<<14) + strings.Repeat(", *a", 1<<12) + "]", ":1: the file expands too far"},
	"bare.json":      {"\n" + plainJSON + "\n{\n\"password\": hunter2\n}", ":6: the JSON is invalid"},
	"cut.json":       {plainJSON[:len(plainJSON)-1], ":3: the JSON is invalid"},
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

func TestAMistakeIsNamedByFileAndLineAndNeverQuoted(t *testing.T) {
	for path, c := range mistakes {
		got, err := parseFile(file{path: path, content: c.content})
		if len(got) > 0 || err == nil || !strings.HasPrefix(err.Error(), path+c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %d objects and %v, want none and %q", path, len(got), err, c.want)
		}
	}
}

func TestYAMLValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	for _, text := range []string{
		`[yes, No, on, OFF, y, n, true, "yes", 'on', !!str no, yEs, ~, null, "", <<]`,
		`[0644, 0o17, 0x1f, 1_000, -7, 089, 1.0, 1.5, 1e3, .5, 1.2.3, 12:30, 9007199254740993, 100m]`,
		`[2024-01-02, 2024-01-02T03:04:05Z, 2024-01-02 03:04:05]`,
		`{8080: a, a: &a {p: 1, q: 2}, b: &b {q: 3, r: 4}, c: {<<: [*a, *b], p: 0}, d: {<<: *b}, e: *a, f: [], g: {}}`,
		"a: >\n  folded\n  text\nb: |-\n  yes\nc: |+\n  ---\n\n",
	} {
		got, want := must(json.Marshal(must(decodeYAML(text))[0].value)), must(kyaml.YAMLToJSON([]byte(text)))
		if string(got) != string(want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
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

// FuzzParseFile checks that a file gives either an error with its line, or objects
// that can be copied and sent, and that read back the same.
func FuzzParseFile(f *testing.F) {
	for path, content := range spellings {
		f.Add(content, extension(path) == ".json")
	}
	for path, c := range mistakes {
		if len(c.content) < 1000 {
			f.Add(c.content, extension(path) == ".json")
		}
	}
	f.Add(widgetCRD+addon("v1", "Secret", "a/b", "stringData: &s {a: b, c: 1.5}", "data: {<<: *s}"), false)
	located := regexp.MustCompile(`^f\.(yaml|json):[1-9]\d*[:,] `)

	f.Fuzz(func(t *testing.T, content string, isJSON bool) {
		in := file{path: "f.yaml", content: content}
		if isJSON {
			in.path = "f.json"
		}
		manifests, err := parseFile(in)
		if err != nil && (len(manifests) > 0 || !located.MatchString(err.Error()) || strings.Contains(err.Error(), "hunter2")) {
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
