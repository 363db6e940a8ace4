package apiserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/lru"
)

// parsedFiles maps a file's contents to its []seed. A large CRD takes far longer to
// parse than a test takes to run, so the clusters of a process share the result.
var parsedFiles = lru.New(256)

// readManifests returns the objects in the files and folders.
func readManifests(paths []string) (seeds []seed, err error) {
	for _, path := range paths {
		files, err := manifestFiles(path)
		if err != nil {
			return nil, err
		}
		before := len(seeds)
		for _, file := range files {
			found, err := readManifest(file)
			if err != nil {
				return nil, err
			}
			seeds = append(seeds, found...)
		}
		if len(seeds) == before {
			return nil, fmt.Errorf("%s holds no object in YAML or JSON", path)
		}
	}
	return seeds, nil
}

// manifestFiles returns the file at path, or the manifests directly inside the folder.
func manifestFiles(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name))
		if isManifest && !entry.IsDir() && !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "kustomization.") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, nil
}

func readManifest(file string) ([]seed, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	contents := string(data)
	parsed, ok := parsedFiles.Get(contents)
	if !ok {
		if parsed, err = parseManifest(contents); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		parsedFiles.Add(contents, parsed)
	}
	seeds := slices.Clone(parsed.([]seed))
	for i, s := range seeds {
		seeds[i] = seed{source: file + ": " + s.source, obj: editable(s.obj), fromFile: true}
	}
	return seeds, nil
}

// lineEnds turns YAML's other line ends into line feeds, which are all that the decoder splits documents at.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func parseManifest(data string) (seeds []seed, err error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// The decoder drops a last line that has no newline and just fills its buffer.
	text = strings.TrimSuffix(lineEnds.Replace(text), "\n") + "\n"
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for n := 1; ; n++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return seeds, nil
		}
		source := fmt.Sprint("document ", n)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		found, err := parseDocument(source, document, metav1.TypeMeta{})
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, found...)
	}
}

// parseDocument returns the items of a List, no object for an empty document, and otherwise one.
// A document that states neither its apiVersion nor its kind is of the implied type, as the items of
// a server's lists are.
func parseDocument(source string, document json.RawMessage, implied metav1.TypeMeta) (seeds []seed, err error) {
	if len(document) == 0 || string(document) == "null" {
		return nil, nil
	}
	var head struct {
		metav1.TypeMeta
		Items json.RawMessage `json:"items"`
	}
	var members map[string]json.RawMessage
	err = json.Unmarshal(document, &head)
	if err == nil && head.TypeMeta == (metav1.TypeMeta{}) && json.Unmarshal(document, &members) == nil {
		head.TypeMeta = implied
		members["apiVersion"], _ = json.Marshal(implied.APIVersion) // A string always encodes.
		members["kind"], _ = json.Marshal(implied.Kind)
		document, err = json.Marshal(members)
	}
	if err != nil || head.APIVersion == "" || head.Kind == "" {
		return nil, fmt.Errorf("%s: not an object with an apiVersion and a kind", source)
	}
	var items []json.RawMessage
	if !strings.HasSuffix(head.Kind, "List") || json.Unmarshal(head.Items, &items) != nil {
		obj, dropped, err := decodeJSON(document, schema.FromAPIVersionAndKind(head.APIVersion, head.Kind))
		if len(dropped) > 0 {
			err = runtime.NewStrictDecodingError(dropped)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		return []seed{{source: source, obj: obj}}, nil
	}
	implied = metav1.TypeMeta{APIVersion: head.APIVersion, Kind: strings.TrimSuffix(head.Kind, "List")}
	for i, item := range items {
		found, err := parseDocument(fmt.Sprintf("%s, item %d", source, i+1), item, implied)
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, found...)
	}
	return seeds, nil
}
