package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// A source serves a dataset to one controller, over TLS and HTTP/2 on loopback. It keeps
// no history: change it only while that controller is watching.
//
// Like a real server's watch cache, it ignores the page size of a list that will
// take any version.
type source struct {
	dataset
	kind   schema.GroupVersionKind
	mode   harness.Mode
	server *httptest.Server
	turns  chan func(*bufio.Writer) (more bool) // run by the open watch
}

// serve starts a source, and a controller that has reconciled all its objects.
func serve(d dataset, mode harness.Mode, j job) (s *source, p process, synced Reading, stop func()) {
	d.items = slices.Clone(d.items)
	kind := kinds[d.resource]
	s = &source{dataset: d, kind: kind, mode: mode, turns: make(chan func(*bufio.Writer) bool)}
	version, root := metav1.GroupVersionForDiscovery{GroupVersion: customVersion.String(), Version: customVersion.Version}, "/api/v1"
	if !isProto(kind) {
		root = "/apis/" + version.GroupVersion
	}
	mux := http.NewServeMux()
	for path, answer := range map[string]any{
		"/api":  metav1.APIVersions{Versions: []string{"v1"}},
		"/apis": metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: customVersion.Group, Versions: []metav1.GroupVersionForDiscovery{version}}}},
		root: metav1.APIResourceList{GroupVersion: kind.GroupVersion().String(), APIResources: []metav1.APIResource{
			{Name: d.resource, Kind: kind.Kind, Namespaced: true, Verbs: []string{"get", "list", "watch", "patch", "update"}},
		}},
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			check(json.NewEncoder(w).Encode(answer))
		})
	}
	mux.Handle(root+"/"+d.resource, s)
	s.server = httptest.NewUnstartedServer(mux)
	s.server.EnableHTTP2 = true
	s.server.StartTLS()

	j.Host, j.Resource = s.server.URL, d.resource
	j.TLS.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
	p = launch(j)
	synced = p.await(Counts{Runs: len(d.items)})
	return s, p, synced, func() {
		p.stop()
		s.server.Close()
	}
}

func (s *source) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, out := r.URL.Query(), bufio.NewWriterSize(w, 64<<10)
	defer out.Flush()
	streams := query.Has("sendInitialEvents")
	contentType := runtime.ContentTypeJSON
	if isProto(s.kind) {
		contentType = runtime.ContentTypeProtobuf
	}
	w.Header().Set("Content-Type", contentType)
	switch {
	case streams && s.mode == harness.Listing:
		http.Error(w, "no streaming lists", http.StatusUnprocessableEntity)
	case harness.IsWatch(r):
		w.Header().Set("Content-Type", contentType+";stream=watch")
		if streams {
			s.streamList(out)
		}
		for more := true; more && out.Flush() == nil && http.NewResponseController(w).Flush() == nil; {
			select {
			case turn := <-s.turns:
				more = turn(out)
			case <-r.Context().Done():
				return
			}
		}
	default:
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		if limit == 0 || query.Get("resourceVersion") == "0" {
			limit = len(s.items)
		}
		s.list(out, from, min(from+limit, len(s.items)))
	}
}

func (s *source) list(out *bufio.Writer, from, to int) {
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(serial)}
	if to < len(s.items) {
		meta.Continue = strconv.Itoa(to)
	}
	if !isProto(s.kind) {
		list := listOf[json.RawMessage]{ListMeta: meta, Items: []json.RawMessage{}}
		list.SetGroupVersionKind(customVersion.WithKind(s.kind.Kind + "List"))
		for _, it := range s.items[from:to] {
			list.Items = append(list.Items, it.data)
		}
		write(out, must(json.Marshal(list)))
		return
	}
	head := must(meta.Marshal())
	head = append(header(1, len(head)), head...)
	size := len(head)
	for _, it := range s.items[from:to] {
		size += len(header(2, len(it.data))) + len(it.data)
	}
	write(out, envelope(s.kind.Kind+"List", size), head)
	for _, it := range s.items[from:to] {
		write(out, header(2, len(it.data)), it.data)
	}
}

func (s *source) streamList(out *bufio.Writer) {
	for _, it := range s.items {
		event(out, watch.Added, s.kind, it.data)
	}
	end := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: strconv.Itoa(serial), Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"},
	}}
	event(out, watch.Bookmark, s.kind, encode(&end, s.kind))
}

// turn has the open watch call do, and returns when it has.
func (s *source) turn(do func(*bufio.Writer) (more bool)) {
	done := make(chan struct{})
	s.turns <- func(out *bufio.Writer) bool {
		defer close(done)
		return do(out)
	}
	<-done
}

// send changes items, and sends an event for each.
func (s *source) send(t watch.EventType, items []item) {
	s.turn(func(out *bufio.Writer) bool {
		for _, it := range items {
			it.edit()
			event(out, t, s.kind, it.data)
		}
		return true
	})
}

// expire changes items unseen, and ends a watch of protobuf with a 410.
func (s *source) expire(items []item) {
	s.turn(func(out *bufio.Writer) bool {
		for _, it := range items {
			it.edit()
		}
		event(out, watch.Error, corev1.SchemeGroupVersion.WithKind("Status"), must(apierrors.NewResourceExpired("too old").ErrStatus.Marshal()))
		return false
	})
}

// event writes a metav1.WatchEvent without copying the object.
func event(out *bufio.Writer, t watch.EventType, kind schema.GroupVersionKind, object []byte) {
	if !isProto(kind) {
		write(out, []byte(`{"type":"`+t+`","object":`), object, []byte("}\n"))
		return
	}
	head := envelope(kind.Kind, len(object))
	head = append(header(1, len(head)+len(object)), head...)
	head = slices.Concat(header(1, len(t)), []byte(t), header(2, len(head)+len(object)), head)
	write(out, binary.BigEndian.AppendUint32(nil, uint32(len(head)+len(object))), head, object)
}

// envelope returns what precedes an object of this size in a response.
func envelope(kind string, size int) []byte {
	typeMeta := must((&runtime.TypeMeta{APIVersion: "v1", Kind: kind}).Marshal())
	return slices.Concat([]byte("k8s\x00"), header(1, len(typeMeta)), typeMeta, header(2, size))
}

// header returns what precedes a field of this size in a message.
func header(field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(size))
}

func write(out *bufio.Writer, parts ...[]byte) {
	for _, part := range parts {
		_, _ = out.Write(part) // Flush tells
	}
}
