package api

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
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

// A refusal is built as a server builds it, with the value in JSON or in Go's syntax, beside a second cause.
func FuzzNoQuotedValueSurvives(f *testing.F) {
	f.Add("", "")
	f.Add(`": }]) \`, "\n: \"\xff<")
	f.Add(`, spec.other: Required value`, `Invalid value: "`)
	f.Fuzz(func(t *testing.T, before, after string) {
		const marker, reason = "hunter2", "is not allowed"
		text, path := before+marker+after, field.NewPath("spec")
		refusals := []*field.Error{
			field.Invalid(path, text, fmt.Sprintf("%s: %q", reason, text)),
			field.Invalid(path, text, fmt.Sprintf("%q %s", text, reason)),
			field.NotSupported(path, text, []string{reason}),
		}
		for _, value := range []any{text, []string{text, text}, map[string]any{text: text}, corev1.EnvVar{Value: text}, &corev1.EnvVar{Name: text}} {
			refusals = append(refusals, field.Invalid(path, value, reason), field.Invalid(path, field.OmitValueType{}, fmt.Sprintf("%#v: %s", value, reason)))
		}
		for _, refusal := range refusals {
			causes := field.ErrorList{field.Required(path.Child("other"), ""), refusal, field.Duplicate(path, text), field.NotFound(path, text)}
			for _, ofSecret := range []bool{false, true} {
				got := redacted(apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "a", causes).ErrStatus, ofSecret)
				if strings.Contains(got.String(), marker) || !strings.Contains(got.Message, reason) {
					t.Errorf("%v became %v", refusal, &got)
				}
			}
		}
	})
}

func FuzzUnknownFieldsComeBackAsNamed(f *testing.F) {
	f.Add("spec.a", `b", unknown field "c`)
	f.Add(`duplicate field "`, `strict decoding error: unknown field "\`)
	f.Add("duplicate field ", "\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		report := runtime.NewStrictDecodingError([]error{fmt.Errorf("unknown field %q", first), fmt.Errorf("unknown field %q", second)})
		refusal := apierrors.NewBadRequest("cannot be handled: " + report.Error())
		if got := UnknownFields(refusal); !slices.Equal(got, []string{first, second}) {
			t.Errorf("got %q from %v", got, refusal)
		}
		refusal.ErrStatus.Message += fmt.Sprintf(", duplicate field %q", first)
		if got := UnknownFields(refusal); got != nil {
			t.Errorf("got %q from %v", got, refusal)
		}
	})
}
