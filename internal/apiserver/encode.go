package apiserver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
)

// protobufCodec only encodes, and decodes envelopes, so it needs no scheme.
var protobufCodec = protobuf.NewSerializer(nil, nil)

// A format is how a client wants its answer. The zero value is plain JSON.
type format struct {
	protobuf bool
	metadata bool // PartialObjectMetadata in place of whole objects
}

// negotiate picks the first format in an Accept header that res can give.
func negotiate(accept string, res *resource) (format, error) {
	for clause := range strings.SplitSeq(cmp.Or(accept, "*/*"), ",") {
		mediaType, params, err := mime.ParseMediaType(clause)
		metadata := params["as"] == "PartialObjectMetadata" || params["as"] == "PartialObjectMetadataList"
		if err != nil || params["as"] != "" && (!metadata || params["v"] != "v1") {
			continue
		}
		switch mediaType {
		case runtime.ContentTypeJSON, "application/*", "*/*":
			return format{metadata: metadata}, nil
		case runtime.ContentTypeProtobuf:
			if res.typed || metadata {
				return format{protobuf: true, metadata: metadata}, nil
			}
		}
	}
	return format{}, statusError(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
		"the test cluster cannot give %s as %q", res.GroupResource(), accept)
}

func (f format) contentType() string {
	if f.protobuf {
		return runtime.ContentTypeProtobuf
	}
	return runtime.ContentTypeJSON
}

func (f format) streamType() string {
	if f.protobuf {
		return runtime.ContentTypeProtobuf + ";stream=watch"
	}
	return runtime.ContentTypeJSON
}

// encode takes an unstructured object, which may be a list, or a Status.
func (f format) encode(obj runtime.Object) ([]byte, error) {
	var err error
	switch given := obj.(type) {
	case *metav1.Status:
		status := *given
		status.TypeMeta = v1Kind("Status")
		obj = &status
	case *object:
		if f.metadata {
			obj, err = toMetadata(given)
		} else if f.protobuf {
			obj, err = toTyped(given, builtInScheme())
		}
	}
	if err != nil {
		return nil, err
	}
	if f.protobuf {
		return runtime.Encode(protobufCodec, obj)
	}
	return json.Marshal(obj)
}

func toMetadata(obj *object) (runtime.Object, error) {
	kind := metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata")
	if obj.GetName() != "" || !obj.IsList() {
		var partial metav1.PartialObjectMetadata
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &partial)
		partial.SetGroupVersionKind(kind)
		return &partial, err
	}
	var list metav1.PartialObjectMetadataList
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &list)
	list.SetGroupVersionKind(kind.GroupVersion().WithKind("PartialObjectMetadataList"))
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return &list, err
}

// frame encodes one event of a watch.
func (f format) frame(e watch.Event) ([]byte, error) {
	raw, err := f.encode(e.Object)
	if err != nil {
		return nil, err
	}
	event := metav1.WatchEvent{Type: string(e.Type), Object: runtime.RawExtension{Raw: raw}}
	if f.protobuf {
		data, err := event.Marshal()
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...), err
	}
	data, err := json.Marshal(event)
	return append(data, '\n'), err
}

func (f format) respond(code int, obj runtime.Object) (*http.Response, error) {
	body, err := f.encode(obj)
	if err != nil {
		return nil, err
	}
	return response(code, f.contentType(), io.NopCloser(bytes.NewReader(body))), nil
}

func (f format) failure(err error) *http.Response {
	if errors.Is(err, errNoPage) {
		return plainText(http.StatusNotFound, err)
	}
	status := statusOf(err)
	resp, err := f.respond(int(status.Code), status)
	if err != nil {
		return plainText(http.StatusInternalServerError, err)
	}
	if details := status.Details; details != nil && details.RetryAfterSeconds > 0 {
		resp.Header.Set("Retry-After", strconv.Itoa(int(details.RetryAfterSeconds)))
	}
	return resp
}

func addWarnings(header http.Header, warnings []error) {
	for _, warning := range warnings {
		// As on a real server, text that cannot go in a header is left out.
		if value, err := utilnet.NewWarningHeader(299, "-", warning.Error()); err == nil {
			header.Add("Warning", value)
		}
	}
}

func plainText(code int, err error) *http.Response {
	return response(code, "text/plain; charset=utf-8", io.NopCloser(strings.NewReader(err.Error()+"\n")))
}

func response(code int, contentType string, body io.ReadCloser) *http.Response {
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", code, http.StatusText(code)),
		StatusCode:    code,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{"Content-Type": {contentType}},
		Body:          body,
		ContentLength: -1,
	}
}
