package apiserver

import (
	"encoding/base64"
	"slices"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// firstPhases are the phases that new objects start in.
var firstPhases = map[schema.GroupResource]string{
	namespaces: string(corev1.NamespaceActive),
	pods:       string(corev1.PodPending),
}

// prepareKind makes the changes that a kind needs on every write.
func prepareKind(res *resource, obj *object) error {
	switch res.GroupResource() {
	case crds:
		_, err := parseDefinition(res, obj)
		return err
	case namespaces:
		obj.SetLabels(labels.Merge(obj.GetLabels(), labels.Set{corev1.LabelMetadataName: obj.GetName()}))
	case secrets:
		for name, text := range get[map[string]any](obj.Object, "stringData") {
			setIn(obj, "data", name, base64.StdEncoding.EncodeToString([]byte(get[string](text))))
		}
		delete(obj.Object, "stringData")
	}
	return nil
}

// restrictCSR undoes the changes that a write may not make to a signing request:
// any to the spec, a decision except through approval, and a certificate except
// through status.
func restrictCSR(subresource string, old, obj *object) {
	copyField(obj, old, "spec")
	switch subresource {
	case subApproval:
		setIn(obj, "status", "certificate", get[any](old.Object, "status", "certificate"))
	case subStatus:
		isDecision := func(condition any) bool {
			kind := certv1.RequestConditionType(get[string](condition, "type"))
			return kind == certv1.CertificateApproved || kind == certv1.CertificateDenied
		}
		conditions := slices.DeleteFunc(slices.Clone(get[[]any](obj.Object, "status", "conditions")), isDecision)
		for i, condition := range get[[]any](old.Object, "status", "conditions") {
			if isDecision(condition) {
				conditions = slices.Insert(conditions, min(i, len(conditions)), condition)
			}
		}
		if len(conditions) == 0 {
			setIn(obj, "status", "conditions", nil)
		} else {
			setIn(obj, "status", "conditions", conditions)
		}
	}
}
