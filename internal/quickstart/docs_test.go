package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// blocks returns the Go and YAML that a page shows.
func blocks(t *testing.T, page string) (shown []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```(?:go|yaml)\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
		shown = append(shown, match[1])
	}
	if len(shown) == 0 {
		t.Fatalf("%s shows no code", page)
	}
	return shown
}

func TestTheREADMEShowsThisWholeController(t *testing.T) {
	_, program, _ := strings.Cut(read(t, "main.go"), "\n)\n\n")
	if shown := blocks(t, "../../README.md")[0]; shown != program {
		t.Errorf("the README's first program is not all that follows main.go's imports:\n%s", shown)
	}
}

func TestThePageOnOperatorsShowsOnlyTestedCode(t *testing.T) {
	var tested strings.Builder
	for _, pattern := range []string{"sites/*.go", "sites/*.yaml", "../e2e/tests/webhook/*.go"} {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			tested.WriteString(read(t, path))
		}
	}
	for _, shown := range blocks(t, "../../docs/operators.md") {
		if !strings.Contains(tested.String(), shown) {
			t.Errorf("no tested file has this:\n%s", shown)
		}
	}
}
