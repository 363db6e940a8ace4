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
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// decodeBody reads the object of a create or an update.
func (c *catalog) decodeBody(req *request, data []byte, mediaType string) (obj *object, err error) {
	res := req.content()
	switch {
	case mediaType == runtime.ContentTypeYAML:
		if data, err = yaml.YAMLToJSON(data); err == nil {
			obj, err = req.decode(data)
		}
	case mediaType == runtime.ContentTypeJSON:
		obj, err = req.decode(data)
	case mediaType == runtime.ContentTypeProtobuf && res.typed:
		obj, err = decodeProtobuf(data, builtInScheme())
	case mediaType == runtime.ContentTypeProtobuf && res.has(extension) && c.scheme.Recognizes(res.kind):
		obj, err = decodeProtobuf(data, c.scheme)
	default:
		return nil, unsupportedMedia(mediaType, res)
	}
	if err != nil {
		return nil, badRequest("%s in version %q cannot be handled as a %[1]s: %[3]v", res.kind.Kind, res.kind.Version, err)
	}
	if req.subresource == subEviction && obj.GetAPIVersion() == "policy/v1beta1" { // Real servers still accept this version.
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

// decodeJSON returns an object in its stored form, and an error for each unknown or repeated field that it
// dropped. A built-in object is checked by decoding it into its Go type. Of a custom object, only the
// metadata is checked in that way.
func decodeJSON(data []byte, kind schema.GroupVersionKind) (_ *object, dropped []error, err error) {
	scheme := builtInScheme()
	if !scheme.Recognizes(kind) {
		return decodeCustom(data)
	}
	decoder := jsonserializer.NewSerializerWithOptions(jsonserializer.DefaultMetaFactory, scheme, scheme, jsonserializer.SerializerOptions{Strict: true})
	typed, actual, err := decoder.Decode(data, &kind, nil)
	if strict, ok := runtime.AsStrictDecodingError(err); ok {
		dropped = strict.Errors()
	} else if err != nil {
		return nil, nil, err
	}
	obj, err := toObject(typed, *actual)
	return obj, dropped, err
}

func decodeCustom(data []byte) (_ *object, dropped []error, err error) {
	obj := &object{}
	if dropped, err = strictjson.UnmarshalStrict(data, &obj.Object, strictjson.DisallowDuplicateFields); err != nil {
		return nil, nil, err
	}
	if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
		return nil, nil, errors.New("apiVersion or kind is missing")
	}
	if data, err = json.Marshal(map[string]any{"metadata": obj.Object["metadata"]}); err != nil {
		return nil, nil, err
	}
	var head metav1.PartialObjectMetadata
	unknown, err := strictjson.UnmarshalStrict(data, &head, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, nil, err
	}
	obj.Object["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&head.ObjectMeta)
	return obj, append(dropped, unknown...), err
}

// decode reads the JSON of the object that a request would store. The fields that it
// drops are warnings, an error or nothing, as the request asks.
func (r *request) decode(data []byte) (*object, error) {
	res := r.content()
	obj, dropped, err := decodeJSON(data, res.kind)
	if err != nil {
		return nil, err
	}
	obj, unknown := res.prune(obj)
	dropped = append(dropped, unknown...)
	switch validation := r.writeOptions.FieldValidation; {
	case validation == metav1.FieldValidationStrict && len(dropped) > 0:
		return nil, runtime.NewStrictDecodingError(dropped)
	case validation != metav1.FieldValidationIgnore:
		r.warnings = dropped
	}
	return obj, nil
}

// normalize returns a copy of obj in its stored form.
func normalize(obj *object) (*object, error) {
	data, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	obj, _, err = decodeJSON(data, obj.GroupVersionKind())
	return obj, err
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
