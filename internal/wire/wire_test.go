package wire_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/reconq/reconq/internal/wire"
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

var list = &corev1.SecretList{
	ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "more"},
	Items:    []corev1.Secret{*secret("a"), *secret("b")},
}

func readList(body io.Reader) (names []string, meta metav1.ListMeta, err error) {
	meta, err = wire.ReadList(body, func(o wire.Object) error {
		m, err := o.Metadata()
		names = append(names, m.Name)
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

func readWatch(body io.Reader) (events []string, err error) {
	for event, err := range wire.ReadWatch(body) {
		if err != nil {
			return events, err
		}
		m, _ := event.Metadata()
		events = append(events, string(event.Type)+" "+m.Name)
	}
	return events, nil
}

func TestAListIsReadItemByItem(t *testing.T) {
	for format, encode := range encoders {
		names, meta, err := readList(iotest.OneByteReader(bytes.NewReader(encode(list))))
		if err != nil || !cmp.Equal(names, []string{"a", "b"}) || !cmp.Equal(meta, list.ListMeta) {
			t.Errorf("%s: got %v, %+v, %v", format, names, meta, err)
		}
	}
}

func TestAListThatIsCutShortIsNeverTakenForAShorterOne(t *testing.T) {
	for format, encode := range encoders {
		body := encode(list)
		for size := range body {
			if names, _, err := readList(bytes.NewReader(body[:size])); err == nil && len(names) < 2 {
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
		if _, _, err := readList(strings.NewReader(body)); (err == nil) != ok {
			t.Errorf("%s: got error %v", body, err)
		}
	}
}

func TestAWatchThatBreaksOffEndsQuietlyAfterItsWholeEvents(t *testing.T) {
	for format := range encoders {
		first, second := frame(format, "ADDED", secret("a")), frame(format, "DELETED", secret("b"))
		for _, end := range []error{io.EOF, errors.New("connection reset")} {
			body := io.MultiReader(bytes.NewReader(first), bytes.NewReader(second), bytes.NewReader(first[:9]), iotest.ErrReader(end))
			if events, err := readWatch(body); err != nil || !cmp.Equal(events, []string{"ADDED a", "DELETED b"}) {
				t.Errorf("%s, %v: got %v, %v", format, end, events, err)
			}
		}
	}
}

func TestAWatchReportsErrorsAndNonsense(t *testing.T) {
	for format := range encoders {
		expired := frame(format, "ERROR", &apierrors.NewResourceExpired("too old").ErrStatus)
		if _, err := readWatch(bytes.NewReader(expired)); !apierrors.IsResourceExpired(err) {
			t.Errorf("%s: got %v, want the 410", format, err)
		}
		if _, err := readWatch(bytes.NewReader(frame(format, "SHRUG", secret("a")))); err == nil {
			t.Errorf("%s: an unknown event type was accepted", format)
		}
	}
	if _, err := readWatch(strings.NewReader("<html>")); err == nil {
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
	for _, start := range []string{"\x04\x00\x00\x01", `{"type":"`} {
		if _, err := readWatch(io.MultiReader(strings.NewReader(start), endless('a'))); err == nil || !strings.Contains(err.Error(), "64 MiB") {
			t.Errorf("%q: got %v", start, err)
		}
	}
}

func TestWrapMatchesTheServersEncoding(t *testing.T) {
	obj := secret("a")
	body := must(wire.Wrap(obj.GroupVersionKind(), obj))
	if !bytes.Equal(body, encoders["protobuf"](obj)) {
		t.Error("Wrap differs from apimachinery's serializer")
	}
	for format, encode := range encoders {
		m := must(must(wire.Unwrap(encode(obj))).Metadata())
		if kind := wire.Kind(encode(obj)); kind != "Secret" || m.Name != "a" {
			t.Errorf("%s: got kind %q and name %q", format, kind, m.Name)
		}
	}
}

func FuzzResponsesReadTheSameHoweverTheyArrive(f *testing.F) {
	for format, encode := range encoders {
		f.Add(encode(list))
		f.Add(frame(format, "ADDED", secret("a")))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		read := func(pace func(io.Reader) io.Reader) []any {
			names, _, listErr := readList(pace(bytes.NewReader(body)))
			events, watchErr := readWatch(pace(bytes.NewReader(body)))
			return []any{names, listErr == nil, events, watchErr == nil}
		}
		if diff := cmp.Diff(read(iotest.HalfReader), read(iotest.OneByteReader)); diff != "" {
			t.Error(diff)
		}
		if o, err := wire.Unwrap(body); err == nil && len(o.Data) > len(body) {
			t.Errorf("Unwrap of a %q grew it", wire.Kind(body))
		}
	})
}
