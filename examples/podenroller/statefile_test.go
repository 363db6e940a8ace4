package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/klog/v2"
)

var (
	db  = enrolment{Namespace: "shop", Name: "db", UID: "1"}
	web = enrolment{Namespace: "shop", Name: "web", UID: "2", IPs: []string{"10.0.0.7"}}
)

// version1 is a file as released. It must stay readable for good.
const version1 = `{
  "version": 1,
  "pods": [
    {
      "namespace": "shop",
      "name": "db",
      "uid": "1"
    },
    {
      "namespace": "shop",
      "name": "web",
      "uid": "2",
      "ips": [
        "10.0.0.7"
      ]
    }
  ]
}
`

func fileWith(t *testing.T, content string) stateFile {
	path := filepath.Join(t.TempDir(), "state.json")
	must(0, os.WriteFile(path, []byte(content), 0o600))
	return stateFile(path)
}

func TestTheFormatIsWrittenAndReadAsReleased(t *testing.T) {
	f := must(openStateFile(filepath.Join(t.TempDir(), "state.json")))
	must(0, f.Add(t.Context(), web))
	must(0, f.Add(t.Context(), db))
	if diff := cmp.Diff(version1, string(must(os.ReadFile(string(f))))); diff != "" {
		t.Errorf("written (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(enrolments{db.key(): db, web.key(): web}, must(f.List(t.Context()))); diff != "" {
		t.Errorf("read (-want +got):\n%s", diff)
	}

	must(0, f.Remove(t.Context(), web))
	must(0, f.Remove(t.Context(), db))
	if left, err := f.List(t.Context()); len(left) > 0 || err != nil {
		t.Errorf("after removing all: %v, %v", left, err)
	}
	if files := must(os.ReadDir(filepath.Dir(string(f)))); len(files) != 1 {
		t.Errorf("files: %v", files)
	}
}

func TestAFileThatAnEditorHasSavedIsRead(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for _, content := range []string{"\ufeff" + strings.ReplaceAll(version1, "\n", "\r\n"), must(utf16.String(version1))} {
		if diff := cmp.Diff(enrolments{db.key(): db, web.key(): web}, must(fileWith(t, content).List(t.Context()))); diff != "" {
			t.Errorf("read (-want +got):\n%s", diff)
		}
	}
}

func TestAWriteNeverTouchesTheOldContent(t *testing.T) {
	f := fileWith(t, version1)
	reader := must(os.Open(string(f)))
	defer reader.Close()
	must(0, f.Add(t.Context(), db))
	if !os.SameFile(must(reader.Stat()), must(os.Stat(string(f)))) {
		t.Error("adding what was there replaced the file")
	}
	must(0, f.Remove(t.Context(), db))
	if got := string(must(io.ReadAll(reader))); got != version1 {
		t.Errorf("a reader from before the write got %q", got)
	}
}

func TestADamagedFileIsNamedWithTheCauseAndKept(t *testing.T) {
	const pod = `{"namespace": "a", "name": "b", "uid": "c"}`
	for _, c := range []struct{ content, want string }{
		{"", "unexpected end"},
		{version1[:len(version1)/2], "unexpected end"},
		{version1 + version1, "after top-level value"},
		{"\x00\x00\x00\x00", "invalid character"},
		{"null", `lacks "version"`},
		{`{"version": 1}`, `or "pods"`},
		{`{"version": 2, "pods": {}}`, "has version 2"},
		{`{"version": 1, "pods": [], "more": 1}`, `unknown field "more"`},
		{`{"version": 1, "pods": [` + pod + `], "pods": []}`, `duplicate field "pods"`},
		{`{"version": 1, "pods": [{"name": "b"}]}`, "pods[0] lacks"},
		{`{"version": 1, "pods": [` + pod + `,` + pod + `]}`, `pods[1] repeats "a/b"`},
		{version1 + strings.Repeat(" ", maxStateBytes), "larger than 16 MiB"},
	} {
		f := fileWith(t, c.content)
		_, openErr := openStateFile(string(f))
		for _, err := range []error{openErr, f.Add(t.Context(), web), f.Remove(t.Context(), web)} {
			if err == nil || !strings.Contains(err.Error(), string(f)) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want the path and %s", err, c.want)
			}
		}
		if string(must(os.ReadFile(string(f)))) != c.content {
			t.Errorf("%s: the file was overwritten", c.want)
		}
	}
}

func TestAnUnusablePathIsRefusedAtTheStart(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		"":  "-state-file is required",
		dir: "is a directory",
		filepath.Join(dir, "unmounted", "state.json"): "unmounted: no such file",
	} {
		o := options{"here", path}
		if err := o.setup(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzAStateFileIsRefusedOrKeptWhole checks that a write keeps every Pod of a file that was accepted, and
// leaves a file that was refused as it was.
func FuzzAStateFileIsRefusedOrKeptWhole(f *testing.F) {
	f.Add(version1)
	f.Add("\ufeff" + version1)
	f.Add(`{"version": 1, "pods": [{"namespace": "a/b", "name": "\ud800", "uid": "1", "ips": [null]}]}`)
	f.Add(`{"version": 2, "pods": []}`)

	f.Fuzz(func(t *testing.T, content string) {
		file := fileWith(t, content)
		want, listErr := file.List(t.Context())
		addErr := file.Add(klog.NewContext(t.Context(), klog.Logger{}), web)
		if listErr != nil {
			if after := string(must(os.ReadFile(string(file)))); addErr == nil || after != content {
				t.Fatalf("a refused file gave %v, and became %q", addErr, after)
			}
			return
		}
		want[web.key()] = web
		if diff := cmp.Diff(want, must(file.List(t.Context())), cmpopts.EquateEmpty()); diff != "" || addErr != nil {
			t.Fatalf("got %v and (-want +got):\n%s", addErr, diff)
		}
	})
}
