package conformance

import (
	"encoding/json"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/framer"
)

// marker names the object whose event shows that all earlier ones have arrived.
// Its label is k=a.
const marker = "marker"

type stream struct {
	*session
	path      string
	mediaType string
	frames    io.Reader
}

// watch starts at the current version.
func (s *session) watch(path, query string) *stream {
	_, list := s.exchange(http.MethodGet, path, "", "")
	return s.watchFrom(path, query+"&resourceVersion="+list.GetResourceVersion())
}

func (s *session) watchFrom(path, query string) *stream {
	resp := s.send(http.MethodGet, path+"?watch=true&"+query+"&timeoutSeconds=60", "", "")
	s.t.Cleanup(func() { resp.Body.Close() })
	s.seen = append(s.seen, "WATCH "+path+": "+resp.Status+" "+resp.Header.Get("Content-Type"))
	w := &stream{session: s, path: path, mediaType: mediaType(resp), frames: framer.NewJSONFramedReader(resp.Body)}
	if w.mediaType == protobufType {
		w.frames = framer.NewLengthDelimitedFrameReader(resp.Body)
	}
	return w
}

// noteUntil notes events up to one for the named object, or the stream's end. A
// bookmark has no name.
func (w *stream) noteUntil(name string) {
	for frame := make([]byte, 1<<20); ; {
		n, err := w.frames.Read(frame)
		if err != nil {
			w.seen = append(w.seen, "end of the watch: "+err.Error())
			return
		}
		var event metav1.WatchEvent
		if w.mediaType == protobufType {
			check(event.Unmarshal(frame[:n]))
		} else {
			check(json.Unmarshal(frame[:n], &event))
		}
		obj := decode(w.mediaType, event.Object.Raw)
		if w.note(event.Type, obj); obj.GetName() == name {
			return
		}
	}
}

func (w *stream) noteUntilMarker(kind string) {
	w.post(w.path, "{%s, metadata: {name: %s, labels: {k: a}}}", kind, marker)
	w.noteUntil(marker)
}

func watching(s *session) {
	for _, r := range both {
		selected, named := s.watch(r.path, "labelSelector=k%3Da"), s.watch(r.path, "fieldSelector=metadata.name!%3Da")
		first := s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		for _, value := range []string{"a", "a", "b", "a"} {
			s.patch(r.path+"/a", mergePatch, "{metadata: {labels: {k: %s}}}", value)
		}
		s.delete(r.path+"/a", "")
		selected.noteUntilMarker(r.kind)
		named.noteUntil(marker)
		s.watchFrom(r.path, "resourceVersion="+first.GetResourceVersion()).noteUntil(marker)
	}
	s.watch(configMaps, "timeoutSeconds=1").noteUntil(marker)
}

func streamingList(s *session) {
	for _, r := range both {
		s.post(r.path, "{%s, metadata: {name: b, labels: {k: a}}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: c}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: a, labels: {k: a}}}", r.kind)
		s.get(r.path + "?watch=true&sendInitialEvents=true")
		s.watchFrom(r.path, "").noteUntil("c")

		events := s.watchFrom(r.path, "labelSelector=k&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan")
		s.only = []string{"kind", "metadata.name", "metadata.annotations"} // a bookmark's version moves with the whole server
		events.noteUntil("")
		events.noteUntilMarker(r.kind)
		s.only = nil
	}
}
