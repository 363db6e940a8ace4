package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconq/reconq/informer"
)

const maxFileSize = 4 << 20

// manifests are the roles and bindings that the files define.
type manifests struct {
	namespace string // for a Role or RoleBinding that names none
	keys      []key  // in the files' order
	objects   map[key]informer.Object
	places    map[key]string // the file and document of each
}

// readManifests reads files, and the manifests that lie directly in folders. Its
// errors never quote a value, since a file may also hold Secrets.
func readManifests(paths []string, namespace string) (*manifests, error) {
	m := &manifests{namespace: namespace, objects: map[key]informer.Object{}, places: map[key]string{}}
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := m.addFile(file); err != nil {
				return nil, err
			}
		}
	}
	if len(m.keys) == 0 {
		return nil, fmt.Errorf("no role or binding is defined in %s", strings.Join(paths, " or "))
	}
	return m, nil
}

func filesAt(path string) (files []string, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if name[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	return files, err
}

func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

func (m *manifests) addFile(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	documents, err := split(text)
	if err != nil {
		return fmt.Errorf("%s, document %d: %w", path, len(documents)+1, err)
	}
	for i, document := range documents {
		if string(document) == "null" { // It holds only comments.
			continue
		}
		place := fmt.Sprintf("%s, document %d", path, i+1)
		if err := m.addDocument(document, place); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
	return nil
}

func (m *manifests) addDocument(document []byte, place string) error {
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
	if err != nil {
		return errNoKind
	}
	return m.add(decoded.(runtime.Unstructured), place)
}

// add adds an object, or the items of a list.
func (m *manifests) add(u runtime.Unstructured, place string) error {
	if u.IsList() {
		n := 0
		err := u.EachListItem(func(item runtime.Object) error {
			n++
			return m.add(item.(runtime.Unstructured), place)
		})
		if err != nil {
			return fmt.Errorf("item %d: %w", n, err)
		}
		return nil
	}
	obj, err := decode(u, m.namespace)
	if obj == nil {
		return err
	}
	k := keyOf(u.GetObjectKind().GroupVersionKind().Kind, obj)
	first, isKnown := m.objects[k]
	switch {
	case !isKnown:
		m.keys, m.objects[k], m.places[k] = append(m.keys, k), obj, place
	case !equality.Semantic.DeepEqual(first, obj):
		return fmt.Errorf("it defines the same object as %s, but differently", m.places[k])
	}
	return nil
}
