package api

import (
	"fmt"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestADecodingErrorNamesTheFieldAndNotItsValue(t *testing.T) {
	for data, want := range map[string]string{
		`{"spec":{"overhead":{"cpu":"hunter2"}}}`:                           `field "spec.overhead.cpu" is not a valid resource.Quantity`,
		`{"novel":1,"status":{"conditions":[{"lastProbeTime":"hunter2"}]}}`: `field "status.conditions.0.lastProbeTime" is not a valid v1.Time`,
		`{"spec":{"priority":"hunter2"}}`:                                   `field spec.priority does not fit the Go type int32`,
	} {
		_, _, err := Type{Go: reflect.TypeFor[*corev1.Pod]()}.Decode(nil, Raw{Data: []byte(data)})
		if got := fmt.Sprint(err); got != "cannot be decoded: "+want {
			t.Errorf("%s\n got %s\nwant %s", data, got, want)
		}
	}
}
