package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A file is the content of a manifest file, or the reason why a file or folder
// cannot be read. It is comparable, so that two readings are.
type file struct {
	path, content, problem string
}

// readFiles returns the manifest files under dir, in order of their names. It
// skips hidden entries, among them a mounted ConfigMap's ..data and its target,
// and reads what several links lead to only once.
func readFiles(dir string) []file {
	w := walk{seen: map[string]bool{}}
	w.visit(dir, true)
	return w.files
}

type walk struct {
	files []file
	seen  map[string]bool // paths without links
}

func (w *walk) visit(path string, isRoot bool) {
	if err := w.read(path, isRoot); err != nil {
		w.files = append(w.files, file{path: path, problem: err.Error()})
	}
}

func (w *walk) read(path string, isRoot bool) error {
	info, err := os.Stat(path) // A broken link is an error, since it may stand for a folder.
	if err != nil {
		return err
	}
	if !isRoot && !info.IsDir() && !slices.Contains([]string{".yaml", ".yml", ".json"}, extension(path)) {
		return nil
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil || w.seen[target] {
		return err
	}
	w.seen[target] = true

	switch {
	case info.IsDir():
		entries, err := os.ReadDir(path)
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
		for _, entry := range entries {
			w.visit(filepath.Join(path, entry.Name()), false)
		}
		if len(entries) == 0 && err == nil && !isRoot {
			w.files = append(w.files, file{path: path}) // An empty folder counts as a blank file, since it may be a lost mount.
		}
		return err
	case isRoot:
		return fmt.Errorf("%s is not a folder", path)
	case !info.Mode().IsRegular(): // Opening a pipe would block.
		return fmt.Errorf("%s is not a regular file", path)
	}
	content, err := readLimited(path)
	if err == nil {
		w.files = append(w.files, file{path: path, content: string(content)})
	}
	return err
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return content, err
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }
