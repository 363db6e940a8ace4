package apiserver

import (
	"encoding/base64"
	"slices"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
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

// restrictCSR limits what a write to a signing request may change: never the spec, Approved and Denied
// only through the subresource approval, and the certificate only through status.
func restrictCSR(req *request, old, obj *object) error {
	copyField(obj, old, "spec")
	if req.subresource == subApproval {
		setIn(obj, "status", "certificate", get[any](old.Object, "status", "certificate"))
	} else if !slices.Equal(decisions(old), decisions(obj)) {
		return invalid(req.res, req.name, field.Forbidden(field.NewPath("status", "conditions"), "only approval may add or remove Approved and Denied"))
	}
	return nil
}

func decisions(csr *object) (found []certv1.RequestConditionType) {
	for _, condition := range get[[]any](csr.Object, "status", "conditions") {
		switch kind := certv1.RequestConditionType(get[string](condition, "type")); kind {
		case certv1.CertificateApproved, certv1.CertificateDenied:
			found = append(found, kind)
		}
	}
	return found
}
