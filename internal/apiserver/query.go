package apiserver

import (
	"net/url"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	optionscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
)

func (r *request) parseQuery(raw string) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return badRequest("invalid query: %v", err)
	}
	var targets []runtime.Object
	switch r.verb {
	case verbGet, verbList:
		targets = append(targets, &r.listOptions)
	case verbDelete, verbDeleteCollection:
		targets = append(targets, &r.listOptions, &r.deleteOptions)
	default:
		targets = append(targets, &r.writeOptions)
	}
	if query.Get("shardSelector") != "" {
		return unsupported("shard selectors")
	}
	for _, into := range targets {
		if err := optionscheme.ParameterCodec.DecodeParameters(query, metav1.SchemeGroupVersion, into); err != nil {
			return badRequest("invalid query: %v", err)
		}
	}
	if r.verb == verbList && r.listOptions.Watch {
		r.verb = verbWatch
	}
	return nil
}

func (r *request) validateOptions(streaming bool) error {
	switch r.verb {
	case verbCreate, verbUpdate, verbPatch:
		return invalidOptions("PatchOptions", validation.ValidatePatchOptions(&r.writeOptions, r.patchType))
	case verbDelete, verbDeleteCollection:
		if err := invalidOptions("DeleteOptions", validation.ValidateDeleteOptions(&r.deleteOptions)); err != nil {
			return err
		}
	}
	var opts internalversion.ListOptions
	if err := internalversion.Convert_v1_ListOptions_To_internalversion_ListOptions(&r.listOptions, &opts, nil); err != nil {
		return badRequest("invalid selector: %v", err)
	}
	if err := invalidOptions("ListOptions", listvalidation.ValidateListOptions(&opts, streaming)); err != nil {
		return err
	}
	r.selector = selector{res: r.res, namespace: r.namespace, labels: opts.LabelSelector, fields: opts.FieldSelector}
	return r.selector.validate()
}
