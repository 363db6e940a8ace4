package reconq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconq/reconq/internal/ratelog"
	"github.com/reconq/reconq/internal/run"
	"github.com/reconq/reconq/queue"
)

// maxMessage leaves room for an ellipsis within the API's limit on a condition's message.
const maxMessage = 32768 - len("…")

// SetReady turns a run's result into the conditions Ready and Stalled, which kubectl wait and kstatus
// understand. Call it inside ModifyStatus, with the object's generation, and then return the result:
//
//	result                              Ready                           Stalled
//	nil, or queue.RequeueAfter          True, Succeeded                 removed
//	queue.Waiting                       False, its reason and text      removed
//	a failure, a timeout included       False, Failed, the error's text removed
//	queue.Permanent                     False, Failed, the error's text True
//	a conflict, or a cancelled context  unchanged                       unchanged
//
// Joined results are judged as the queue judges them. Each condition that is set gets the generation as
// its observedGeneration; the status's own is for the caller to set. Other conditions are left alone, and
// the same result changes nothing, so nothing is written. The text is made valid for the API. Whoever may
// read the object can read it.
func SetReady(conditions *[]metav1.Condition, generation int64, result error) {
	c := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Succeeded", ObservedGeneration: generation}
	isPermanent := queue.IsPermanent(result)
	switch waiting, isWaiting := errors.AsType[*run.WaitingError](result); {
	case isPermanent || concernsObject(result):
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "Failed", fmt.Sprint(result)
	case queue.Failed(result):
		return
	case isWaiting:
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, waiting.Reason, waiting.Message
	}
	c.Message = ratelog.Clip(strings.ToValidUTF8(c.Message, "\uFFFD"), maxMessage)
	meta.SetStatusCondition(conditions, c)

	if c.Type, c.Status = "Stalled", metav1.ConditionTrue; isPermanent {
		meta.SetStatusCondition(conditions, c)
	} else {
		meta.RemoveStatusCondition(conditions, c.Type)
	}
}

// concernsObject reports whether err has a failure other than a conflict or a cancellation. Those two
// say only that a cache was behind or that the program is stopping.
func concernsObject(err error) bool {
	if !queue.Failed(err) {
		return false
	}
	if branches := run.Branches(err); len(branches) > 0 {
		return slices.ContainsFunc(branches, concernsObject)
	}
	return !apierrors.IsConflict(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, queue.ErrAbort)
}
