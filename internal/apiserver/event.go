package apiserver

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A real server's limits on an Event's texts, in bytes.
const maxEventWord, maxEventNote = 128, 1024

// validateEvent checks an Event of either API. A real server holds both as core Events, so its
// errors mostly name the fields of a core Event.
func validateEvent(res *resource, old, obj *object) field.ErrorList {
	switch {
	case res.Resource != "events":
		return nil
	case res.Group == "":
		return validateCoreEvent(as[corev1.Event](obj), "reportingComponent")
	case old != nil:
		return nil // The checked fields are immutable, so validateChange covers an update.
	}
	e := as[eventsv1.Event](obj)
	errs := validateCoreEvent(&corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, EventTime: e.EventTime, Action: e.Action, Reason: e.Reason,
		Message: e.Note, ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
	}, "reportingController")
	for _, rule := range []struct {
		broken       bool
		path, detail string
	}{
		{e.EventTime.IsZero(), "eventTime", "must be set"},
		{e.Type != corev1.EventTypeNormal && e.Type != corev1.EventTypeWarning, "type", "must be Normal or Warning"},
		{e.Series != nil && e.Series.Count < 2, "series.count", "should be at least 2"},
		{e.Series != nil && e.Series.LastObservedTime.IsZero(), "series.lastObservedTime", "must be set"},
		{!e.DeprecatedFirstTimestamp.IsZero(), "firstTimestamp", "needs to be unset"},
		{!e.DeprecatedLastTimestamp.IsZero(), "lastTimestamp", "needs to be unset"},
		{e.DeprecatedCount != 0, "count", "needs to be unset"},
		{e.DeprecatedSource != corev1.EventSource{}, "source", "needs to be unset"},
	} {
		if rule.broken {
			errs = append(errs, field.Invalid(field.NewPath(rule.path), "", rule.detail))
		}
	}
	return errs
}

// validateCoreEvent asks more of an Event that has an eventTime, as the newer recorders' Events do.
func validateCoreEvent(e *corev1.Event, controllerField string) (errs field.ErrorList) {
	about, isNew := e.InvolvedObject.Namespace, !e.EventTime.IsZero()
	inPlace := e.Namespace == cmp.Or(about, metav1.NamespaceDefault) || isNew && (about != "" || e.Namespace == metav1.NamespaceSystem)
	if !inPlace {
		errs = append(errs, field.Invalid(field.NewPath("involvedObject", "namespace"), about, "does not match event.namespace"))
	}
	if !isNew {
		return errs
	}
	for _, problem := range validation.IsQualifiedName(e.ReportingController) {
		errs = append(errs, field.Invalid(field.NewPath(controllerField), e.ReportingController, problem))
	}
	for _, word := range [][2]string{{"reportingInstance", e.ReportingInstance}, {"action", e.Action}, {"reason", e.Reason}} {
		switch path, value := field.NewPath(word[0]), word[1]; {
		case value == "":
			errs = append(errs, field.Required(path, ""))
		case len(value) > maxEventWord:
			errs = append(errs, field.Invalid(path, "", validation.MaxLenError(maxEventWord)))
		}
	}
	if len(e.Message) > maxEventNote {
		errs = append(errs, field.Invalid(field.NewPath("message"), "", validation.MaxLenError(maxEventNote)))
	}
	return errs
}
