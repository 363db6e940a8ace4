package reconq_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconq/reconq"
	"github.com/reconq/reconq/queue"
)

func ExampleSetReady() {
	var conditions []metav1.Condition
	reconq.SetReady(&conditions, 3, queue.Waiting("RollingOut", "%d of %d Pods are ready", 1, 2))
	fmt.Println(describeConditions(conditions))
	reconq.SetReady(&conditions, 3, nil)
	fmt.Println(describeConditions(conditions))
	// Output:
	// Ready=False RollingOut "1 of 2 Pods are ready" at 3
	// Ready=True Succeeded "" at 3
}

func describeConditions(conditions []metav1.Condition) string {
	var all []string
	for _, c := range conditions {
		all = append(all, fmt.Sprintf("%s=%s %s %q at %d", c.Type, c.Status, c.Reason, c.Message, c.ObservedGeneration))
	}
	return strings.Join(all, ", ")
}

func TestSetReadyJudgesAResultAsTheQueueDoes(t *testing.T) {
	const unchanged = `Ready=False Failed "old" at 1, Stalled=True Failed "old" at 1`
	conflict := apierrors.NewConflict(schema.GroupResource{Resource: "sites"}, "a", errBroken)
	waiting, later := queue.Waiting("NoSecret", "tls is missing"), queue.RequeueAfter(time.Minute)
	for _, c := range []struct {
		result error
		want   string
	}{
		{nil, `Ready=True Succeeded "" at 2`},
		{later, `Ready=True Succeeded "" at 2`},
		{waiting, `Ready=False NoSecret "tls is missing" at 2`},
		{errors.Join(later, fmt.Errorf("deploy: %w", waiting)), `Ready=False NoSecret "tls is missing" at 2`},
		{errBroken, `Ready=False Failed "broken" at 2`},
		{errors.Join(waiting, errBroken), `Ready=False Failed "tls is missing\nbroken" at 2`},
		{context.DeadlineExceeded, `Ready=False Failed "context deadline exceeded" at 2`},
		{queue.Permanent(errBroken), `Ready=False Failed "broken" at 2, Stalled=True Failed "broken" at 2`},
		{errors.Join(queue.Permanent(errBroken), errBroken), `Ready=False Failed "broken\nbroken" at 2`},
		{queue.RetryAfter(queue.Permanent(errBroken), time.Second), `Ready=False Failed "broken" at 2`},
		{errors.Join(context.Canceled, errBroken), `Ready=False Failed "context canceled\nbroken" at 2`},
		{fmt.Errorf("ensuring: %w", conflict), unchanged},
		{errors.Join(waiting, conflict), unchanged},
		{fmt.Errorf("calling: %w", context.Canceled), unchanged},
		{queue.ErrAbort, unchanged},
	} {
		var conditions []metav1.Condition
		reconq.SetReady(&conditions, 1, queue.Permanent(errors.New("old")))
		reconq.SetReady(&conditions, 2, c.result)
		if got := describeConditions(conditions); got != c.want {
			t.Errorf("%q gives %s, want %s", c.result, got, c.want)
		}
	}
}

func TestSetReadyMakesValidConditionsThatTheSameResultLeavesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other := metav1.Condition{Type: "Other", Status: metav1.ConditionTrue, Reason: "Kept", LastTransitionTime: metav1.Now()}
		conditions, result := []metav1.Condition{other}, queue.Permanent(errors.New("\xff"+strings.Repeat("é", 40_000)))
		reconq.SetReady(&conditions, 1, result)
		if problems := validation.ValidateConditions(conditions, nil); len(problems) > 0 || !utf8.ValidString(conditions[1].Message) || conditions[0] != other {
			t.Errorf("the conditions have the problems %.200q, and the first is %v", problems, conditions[0])
		}
		before := slices.Clone(conditions)
		time.Sleep(time.Hour)
		if reconq.SetReady(&conditions, 1, result); !slices.Equal(before, conditions) {
			t.Error("the same result changed the conditions")
		}
	})
}
