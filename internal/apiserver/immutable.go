package apiserver

import (
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// immutableFields are the paths that no update may change. "path=value" gives the
// value that a real server would default it to, and "path?" may be set once.
var immutableFields = map[string]string{
	"CertificateSigningRequest.certificates.k8s.io": "status.certificate?",
	"ClusterRoleBinding.rbac.authorization.k8s.io":  "roleRef.kind roleRef.name",
	"ControllerRevision.apps":                       "data",
	"CustomResourceDefinition.apiextensions.k8s.io": "spec.scope",
	"DaemonSet.apps":                                "spec.selector",
	"Deployment.apps":                               "spec.selector",
	"EndpointSlice.discovery.k8s.io":                "addressType",
	"Event.events.k8s.io":                           "action eventTime note reason regarding related reportingController reportingInstance type",
	"IngressClass.networking.k8s.io":                "spec.controller",
	"Job.batch":                                     "spec.completionMode=NonIndexed spec.selector",
	"Node":                                          "spec.podCIDR? spec.providerID?",
	"PersistentVolumeClaim":                         "spec.accessModes spec.selector spec.storageClassName? spec.volumeMode=Filesystem spec.volumeName?",
	"PriorityClass.scheduling.k8s.io":               "value",
	"ReplicaSet.apps":                               "spec.selector",
	"RoleBinding.rbac.authorization.k8s.io":         "roleRef.kind roleRef.name",
	"RuntimeClass.node.k8s.io":                      "handler",
	"Secret":                                        "type=Opaque",
	"StatefulSet.apps":                              "spec.podManagementPolicy=OrderedReady spec.selector spec.serviceName spec.volumeClaimTemplates",
	"StorageClass.storage.k8s.io":                   "parameters provisioner reclaimPolicy=Delete volumeBindingMode=Immediate",
}

// validateChange refuses a change to a built-in object's immutable fields.
func validateChange(res *resource, old, obj *object) (errs field.ErrorList) {
	for rule := range strings.FieldsSeq(immutableFields[res.kind.GroupKind().String()] + " " + frozenFields(res, old, obj)) {
		rule, once := strings.CutSuffix(rule, "?")
		path, fallback, _ := strings.Cut(rule, "=")
		value := func(obj *object) any {
			if v := get[any](obj.Object, strings.Split(path, ".")...); v != nil {
				return v
			}
			return fallback
		}
		if was := value(old); !reflect.DeepEqual(was, value(obj)) && (!once || was != "") {
			errs = append(errs, field.Invalid(field.NewPath(path), field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg))
		}
	}
	switch {
	case res.is(pods):
		errs = append(errs, validatePodChange(podSpecAt(old, "spec"), podSpecAt(obj, "spec"))...)
	case res.is(jobs) && get[bool](old.Object, "spec", "suspend"):
		errs = append(errs, validateSuspendedJobChange(podSpecAt(old, "spec", "template", "spec"), podSpecAt(obj, "spec", "template", "spec"))...)
	}
	return errs
}

// frozenFields returns the paths that are immutable in some objects of a kind only.
func frozenFields(res *resource, old, obj *object) string {
	switch res.GroupResource() {
	case configMaps, secrets:
		if get[bool](old.Object, "immutable") {
			return "binaryData data immutable"
		}
	case jobs:
		if !get[bool](old.Object, "spec", "suspend") {
			return "spec.template"
		}
	case services:
		// No address is allocated here, so a test may fill one in, but may not make the Service headless.
		was, is := get[string](old.Object, "spec", "clusterIP"), get[string](obj.Object, "spec", "clusterIP")
		external := get[string](old.Object, "spec", "type") == string(corev1.ServiceTypeExternalName)
		if !external && (is == corev1.ClusterIPNone || is != "" && was != "") {
			return "spec.clusterIP"
		}
	}
	return ""
}
