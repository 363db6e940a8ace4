package api

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// encoders are apimachinery's own, as a server uses them.
var encoders = map[string]func(runtime.Object) []byte{
	"json":     func(obj runtime.Object) []byte { return must(json.Marshal(obj)) },
	"protobuf": func(obj runtime.Object) []byte { return must(runtime.Encode(protobuf.NewSerializer(nil, nil), obj)) },
}

func secret(name string) *corev1.Secret {
	return &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
}

var twoSecrets = &corev1.SecretList{
	ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"},
	Items:    []corev1.Secret{*secret("a"), *secret("b")},
}

// serving returns a Conn whose every request is answered with body.
func serving(format string, body io.Reader) *Conn {
	contentType := map[string]string{"json": runtime.ContentTypeJSON, "protobuf": runtime.ContentTypeProtobuf}[format]
	return must(Connect(&rest.Config{Host: "http://apiserver.invalid", Transport: roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(body)}, nil
	})}))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

var secrets = Query{Resource: &Resource{Target: Target{GroupVersion: corev1.SchemeGroupVersion, Plural: "secrets"}}}

func readList(format string, body io.Reader) (names []string, meta metav1.ListMeta, err error) {
	meta, err = serving(format, body).List(context.Background(), secrets, metav1.ListOptions{}, func(raw Raw) error {
		m, err := raw.Metadata()
		if err == nil {
			names = append(names, m.Name)
		}
		return err
	})
	return names, meta, err
}

func frame(format, typ string, obj runtime.Object) []byte {
	event := &metav1.WatchEvent{Type: typ, Object: runtime.RawExtension{Raw: encoders[format](obj)}}
	if format == "json" {
		return append(must(json.Marshal(event)), '\n')
	}
	data := must(event.Marshal())
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...)
}

func readWatch(format string, body io.Reader) (events []string, err error) {
	w := must(serving(format, body).Watch(context.Background(), secrets, metav1.ListOptions{}))
	defer w.Close()
	for {
		event, err := w.Next(time.Minute)
		if errors.Is(err, io.EOF) {
			return events, nil
		}
		if err != nil {
			return events, err
		}
		if m, err := event.Object.Metadata(); err == nil {
			events = append(events, string(event.Type)+" "+m.Name)
		}
	}
}

func TestAListIsReadItemByItem(t *testing.T) {
	for format, encode := range encoders {
		names, meta, err := readList(format, iotest.OneByteReader(bytes.NewReader(encode(twoSecrets))))
		if err != nil || !cmp.Equal(names, []string{"a", "b"}) || !cmp.Equal(meta, twoSecrets.ListMeta) {
			t.Errorf("%s: got %v, %+v, %v", format, names, meta, err)
		}
	}
}

func TestAListThatIsCutShortIsNeverTakenForAShorterOne(t *testing.T) {
	for format, encode := range encoders {
		body := encode(twoSecrets)
		for size := range body {
			if names, _, err := readList(format, bytes.NewReader(body[:size])); err == nil && len(names) < 2 {
				t.Errorf("%s cut to %d bytes: got %v and no error", format, size, names)
			}
		}
	}
}

func TestOnlyAListIsAList(t *testing.T) {
	for body, ok := range map[string]bool{
		`{"items":null}`: true, `{"items":[],"metadata":{}}`: true,
		`{}`: false, `[]`: false, `{"items":{}}`: false, `<html>`: false, `{"kind":"Status"}`: false,
	} {
		if _, _, err := readList("json", strings.NewReader(body)); (err == nil) != ok {
			t.Errorf("%s: got error %v", body, err)
		}
	}
}

func TestAWatchThatBreaksOffEndsQuietlyAfterItsWholeEvents(t *testing.T) {
	for format := range encoders {
		first, second := frame(format, "ADDED", secret("a")), frame(format, "DELETED", secret("b"))
		for _, end := range []error{io.EOF, errors.New("connection reset")} {
			body := io.MultiReader(bytes.NewReader(first), bytes.NewReader(second), bytes.NewReader(first[:9]), iotest.ErrReader(end))
			if events, err := readWatch(format, body); err != nil || !cmp.Equal(events, []string{"ADDED a", "DELETED b"}) {
				t.Errorf("%s, %v: got %v, %v", format, end, events, err)
			}
		}
	}
}

func TestAWatchReportsErrorsAndNonsense(t *testing.T) {
	for format := range encoders {
		expired := frame(format, "ERROR", &apierrors.NewResourceExpired("too old").ErrStatus)
		if _, err := readWatch(format, bytes.NewReader(expired)); !apierrors.IsResourceExpired(err) {
			t.Errorf("%s: got %v, want the 410", format, err)
		}
		if _, err := readWatch(format, bytes.NewReader(frame(format, "SHRUG", secret("a")))); err == nil {
			t.Errorf("%s: an unknown event type was accepted", format)
		}
	}
	if _, err := readWatch("json", strings.NewReader("<html>")); err == nil {
		t.Error("a web page was accepted")
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAnOversizedObjectIsRefused(t *testing.T) {
	for format, start := range map[string]string{"protobuf": "\x04\x00\x00\x01", "json": `{"type":"`} {
		if _, err := readWatch(format, io.MultiReader(strings.NewReader(start), endless('a'))); err == nil || !strings.Contains(err.Error(), "64 MiB") {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestWrapMatchesTheServersEncoding(t *testing.T) {
	obj := secret("a")
	body := must(Wrap(obj.GroupVersionKind(), obj))
	if !bytes.Equal(body, encoders["protobuf"](obj)) {
		t.Error("Wrap differs from apimachinery's serializer")
	}
	for format, encode := range encoders {
		raw, kind, err := unwrap(encode(obj), format == "protobuf")
		if m := must(must(raw, err).Metadata()); kind != "Secret" || m.Name != "a" {
			t.Errorf("%s: got kind %q and name %q", format, kind, m.Name)
		}
	}
}

func FuzzResponsesReadTheSameHoweverTheyArrive(f *testing.F) {
	for format, encode := range encoders {
		f.Add(encode(twoSecrets))
		f.Add(frame(format, "ADDED", secret("a")))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for format := range encoders {
			read := func(pace func(io.Reader) io.Reader) []any {
				names, _, listErr := readList(format, pace(bytes.NewReader(body)))
				events, watchErr := readWatch(format, pace(bytes.NewReader(body)))
				return []any{names, listErr == nil, events, watchErr == nil}
			}
			if diff := cmp.Diff(read(iotest.HalfReader), read(iotest.OneByteReader)); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func TestAWatchLetsGoOfTheBufferForALargeObject(t *testing.T) {
	for format := range encoders {
		large := secret("large")
		large.Data = map[string][]byte{"k": make([]byte, 1<<20)}
		w := must(serving(format, io.MultiReader(bytes.NewReader(frame(format, "ADDED", large)))).Watch(t.Context(), secrets, metav1.ListOptions{}))
		size := len(must(w.Next(time.Minute)).Object.Data)
		if _, _ = w.Next(time.Minute); size < 1<<20 || cap(w.reader.buffer) > keptBuffer {
			t.Errorf("%s: %d bytes are kept after an object of %d", format, cap(w.reader.buffer), size)
		}
		w.Close()
	}
}

// Cutting managedFields from the bytes must be the same as dropping them afterwards.
func FuzzCuttingManagedFieldsChangesNothingElse(f *testing.F) {
	for _, operation := range []metav1.ManagedFieldsOperationType{"Apply", "Update"} {
		obj := secret(`a"}\`)
		obj.Type, obj.ManagedFields = "managedFields", []metav1.ManagedFieldsEntry{{Manager: "Apply", Operation: "Update"}, {Operation: operation}}
		f.Add(must(obj.Marshal()))
	}
	f.Add(must((&corev1.Secret{ObjectMeta: metav1.ObjectMeta{ManagedFields: make([]metav1.ManagedFieldsEntry, 1)}}).Marshal()))
	f.Add([]byte(`{"metadata":{"managedFields":[{"operation":"Apply"},`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Raw{Data: data}.Metadata() // It cuts the managedFields first. Nonsense must not make it panic.
		_, _ = Raw{Data: data, Proto: true}.Metadata()
		var obj corev1.Secret
		if obj.Unmarshal(data) != nil {
			return
		}
		encodings := []Raw{{Data: must(obj.Marshal()), Proto: true}}
		if indented, err := json.MarshalIndent(obj, " ", "\t"); err == nil {
			encodings = append(encodings, Raw{Data: indented}, Raw{Data: must(json.Marshal(obj))})
		}
		for _, raw := range encodings {
			var got, want corev1.Secret
			if raw.Decode(&want) != nil {
				continue
			}
			wantApplied := slices.ContainsFunc(want.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Operation == "Apply" })
			want.ManagedFields = nil
			stripped, applied := raw.CutManagedFields()
			if err := stripped.Decode(&got); err != nil || applied != wantApplied || !cmp.Equal(got, want) {
				t.Errorf("%q became %q, applied: %v, error: %v", raw.Data, stripped.Data, applied, err)
			}
			if m, err := raw.Metadata(); err != nil || !cmp.Equal(*m, want.ObjectMeta) {
				t.Errorf("%q has the metadata %v, error: %v", raw.Data, m, err)
			}
			if again := (Raw{Data: stripped.Data}).outlined(); !raw.Proto && stripped.outlined() != again {
				t.Errorf("%q has the outline %+v, not %+v", stripped.Data, again, stripped.outlined())
			}
		}
	})
}

func FuzzCuttingTheIdentityChangesNothingElse(f *testing.F) {
	obj := secret("a")
	f.Add(must(obj.Marshal()))
	obj.Namespace, obj.UID, obj.ResourceVersion, obj.GenerateName, obj.Type = "ns", "uid", "7", "kept", "kept"
	obj.Labels, obj.Annotations = map[string]string{"k": "v", "empty": ""}, map[string]string{"long": strings.Repeat("x", 5000)}
	f.Add(must(obj.Marshal()))
	f.Add(must(obj.Marshal())[:20])
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _, _ = CutIdentity(nil, data, func(_, _ []byte) {}) // Nonsense must not make it panic.
		var want corev1.Secret
		if want.Unmarshal(data) != nil {
			return
		}
		labels := map[string]string{}
		id, rest, err := CutIdentity(nil, must(want.Marshal()), func(key, value []byte) { labels[string(key)] = string(value) })
		if err != nil || id != (Identity{Key: KeyOf(&want), UID: want.UID, Version: want.ResourceVersion}) || !maps.Equal(labels, want.Labels) {
			t.Errorf("got %+v, %v, %v from %v", id, labels, err, &want)
		}
		want.Namespace, want.Name, want.UID, want.ResourceVersion = "", "", "", ""
		if !bytes.Equal(rest, must(want.Marshal())) {
			t.Errorf("%q is left of %v", rest, &want)
		}
	})
}
