package apiserver

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// decodeBody reads the object of a create or an update.
func (c *catalog) decodeBody(req *request, data []byte, mediaType string) (obj *object, err error) {
	res := req.content()
	switch {
	case mediaType == runtime.ContentTypeYAML:
		if data, err = yaml.YAMLToJSON(data); err == nil {
			obj, err = decodeJSON(data, res.kind, req.strict())
		}
	case mediaType == runtime.ContentTypeJSON:
		obj, err = decodeJSON(data, res.kind, req.strict())
	case mediaType == runtime.ContentTypeProtobuf && res.typed:
		obj, err = decodeProtobuf(data, builtInScheme())
	case mediaType == runtime.ContentTypeProtobuf && res.has(extension) && c.scheme.Recognizes(res.kind):
		obj, err = decodeProtobuf(data, c.scheme)
	default:
		return nil, unsupportedMedia(mediaType, res)
	}
	if err != nil {
		return nil, badRequest("the body cannot be handled as a %s: %v", res.kind.Kind, err)
	}
	if req.subresource == subEviction && obj.GetAPIVersion() == "policy/v1beta1" { // servers still take it
		obj.SetAPIVersion(res.kind.GroupVersion().String())
	}
	return obj, res.checkKind(obj)
}

func (r *resource) checkKind(obj *object) error {
	if kind := obj.GroupVersionKind(); kind != r.kind {
		return badRequest("the object is a %q, but the URL is for a %q", kind, r.kind)
	}
	return nil
}

func decodeProtobuf(data []byte, scheme *runtime.Scheme) (*object, error) {
	typed, kind, err := protobuf.NewSerializer(scheme, scheme).Decode(data, nil, nil)
	if err != nil {
		return nil, err
	}
	return toObject(typed, *kind)
}

// decodeJSON returns an object in its stored form. A built-in one passes through
// its Go type, which checks it and drops unknown fields, or refuses them if
// strict. Of a custom one only the metadata does.
func decodeJSON(data []byte, kind schema.GroupVersionKind, strict bool) (*object, error) {
	if scheme := builtInScheme(); scheme.Recognizes(kind) {
		options := jsonserializer.SerializerOptions{Strict: strict}
		decoder := jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme, scheme, options)
		typed, actual, err := decoder.Decode(data, &kind, nil)
		if err != nil {
			return nil, err
		}
		return toObject(typed, *actual)
	}

	obj := &object{}
	var head metav1.PartialObjectMetadata
	if err := errors.Join(json.Unmarshal(data, &obj.Object), json.Unmarshal(data, &head)); err != nil {
		return nil, err
	}
	if head.Kind == "" || head.APIVersion == "" {
		return nil, errors.New("apiVersion or kind is missing")
	}
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&head.ObjectMeta)
	obj.Object["metadata"] = metadata
	return obj, err
}

// normalize returns a copy of obj in its stored form.
func normalize(obj *object) (*object, error) {
	data, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	return decodeJSON(data, obj.GroupVersionKind(), false)
}

func decodeDeleteOptions(data []byte, mediaType string, into *metav1.DeleteOptions) (err error) {
	switch {
	case len(data) == 0:
	case mediaType == runtime.ContentTypeProtobuf:
		var envelope runtime.Unknown
		if _, _, err = protobufCodec.Decode(data, nil, &envelope); err == nil {
			err = into.Unmarshal(envelope.Raw)
		}
	default:
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return badRequest("the body cannot be handled as DeleteOptions: %v", err)
	}
	return nil
}

// toObject returns an editable form of obj, marked with the given kind.
func toObject(obj runtime.Object, kind schema.GroupVersionKind) (*object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, err
	}
	converted := editable(&object{Object: content})
	converted.SetGroupVersionKind(kind)
	return converted, nil
}

// toTyped returns obj as the Go type that scheme has for its kind.
func toTyped(obj *object, scheme *runtime.Scheme) (runtime.Object, error) {
	typed, err := scheme.New(obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return nil, fmt.Errorf("converting to %T: %w", typed, err)
	}
	return typed, nil
}
