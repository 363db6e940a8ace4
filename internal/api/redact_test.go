package api

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheRefusalOfAMalformedPatchLosesItsValue(t *testing.T) {
	for message, want := range map[string]string{
		`.env[name="P"].value: expected string, got &value.valueUnstructured{Value:1234}`:  `.env[name="P"].value: expected string`,
		".spec.args: expected list, got &{two\nlines}":                                     ".spec.args: expected list",
		".spec.replicas: expected numeric (int or float), got string":                      ".spec.replicas: expected numeric (int or float), got string",
		"map: map[env:[map[name:P value:1234]]] does not contain declared merge key: name": "map does not contain declared merge key: name",
	} {
		if got := redacted(metav1.Status{Message: message}, false).Message; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACauseLosesItsValueAndKeepsItsReason(t *testing.T) {
	for cause, want := range map[string]string{
		`Invalid value: "a: \": b": must be lower case`:                                  "Invalid value: must be lower case",
		`Invalid value: {"env":[{"value":"}: x"}]}: field is immutable`:                  "Invalid value: field is immutable",
		`Invalid value: core.Spec{Name:"x", N:(*int64)(nil)}: field is immutable`:        "Invalid value: field is immutable",
		`Invalid value: map[string]interface {}{"a": "x"}: failed rule: self == oldSelf`: "Invalid value: failed rule: self == oldSelf",
		`Invalid value: "x": spec.due in body must be of type date: "x"`:                 "Invalid value: spec.due in body must be of type date",
		`Invalid value: {"never closed": "x`:                                             "Invalid value",
		`Invalid value: -1: must be positive`:                                            "Invalid value: must be positive",
		`Invalid value: field is immutable`:                                              "Invalid value: field is immutable",
		`Duplicate value: "x"`:                                                           "Duplicate value",
		`Unsupported value: "x": supported values: "a", "b"`:                             `Unsupported value: supported values: "a", "b"`,
		"Forbidden: pod updates may not change fields\n- value: x\n+ value: y":           "Forbidden: pod updates may not change fields",
		"Required value: must be set":                                                    "Required value: must be set",
	} {
		for _, ofSecret := range []bool{false, true} {
			const prefix = `Secret "a" is invalid: spec: `
			got := redacted(metav1.Status{Message: prefix + cause, Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Field: "spec", Message: cause}}}}, ofSecret)
			if got.Message != prefix+want || got.Details.Causes[0].Message != want {
				t.Errorf("%s: got %q and %q", cause, got.Message, got.Details.Causes[0].Message)
			}
		}
	}
}
