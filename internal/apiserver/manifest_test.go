package apiserver

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// FuzzAManifestReadsTheSameHoweverItWasSaved compares a file with the same file under other line ends,
// with a byte-order mark, and with no last newline.
func FuzzAManifestReadsTheSameHoweverItWasSaved(f *testing.F) {
	const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	const bufferSize = 4096 // of the YAML decoder's line reader
	f.Add(head + "data: {k: " + strings.Repeat("v", bufferSize-len("data: {k: }")) + "}")
	f.Add(head + "data:\n  k: |\n    v\n---\n# nothing\n---\n" + head)
	f.Add(`{"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "a"}}]} {"kind": 1}`)

	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\r\ufeff") || !utf8.ValidString(text) {
			t.Skip("the text is not that of a clean file")
		}
		text = strings.TrimRight(text, "\n")
		clean := text + "\n"
		want, wantErr := parseManifest(clean)
		for _, saved := range []string{text, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r")} {
			if got, err := parseManifest(saved); (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
				t.Fatalf("%.200q gives %d objects and %v, which differs from the clean file's %d and %v", saved, len(got), err, len(want), wantErr)
			}
		}
	})
}
