package conformance

import "strings"

func invalidEvents(s *session) {
	const (
		newEvents = "/apis/events.k8s.io/v1/namespaces/$NS/events"
		newEvent  = `{<<: {apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: a}, regarding: {namespace: $NS}, type: Normal,
 eventTime: '2020-01-01T00:00:00.000000Z', action: Act, reason: Why, reportingController: example.com/c, reportingInstance: i}, %s}`
		coreEvent = "{<<: {apiVersion: v1, kind: Event, metadata: {name: b}, involvedObject: {namespace: $NS}}, %s}"
		timed     = "eventTime: '2020-01-01T00:00:00.000000Z'"
	)
	s.only, s.explain = []string{"kind"}, true
	long := strings.Repeat("x", 129)
	for _, fields := range []string{
		"", "action: ''", "action: " + long, "action: " + long[1:], "reason: ''", "reason: " + long, "type: ''", "type: Error", "eventTime: null",
		"reportingController: ''", "reportingController: not a name", "reportingInstance: ''", "reportingInstance: " + long,
		"note: " + strings.Repeat("x", 1024), "note: " + strings.Repeat("x", 1025), "regarding: {}", "regarding: {namespace: other}",
		"series: {count: 1}", "series: {count: 2, lastObservedTime: '2020-01-01T00:00:00.000000Z'}", "deprecatedCount: 1", "deprecatedSource: {host: a}",
		"deprecatedFirstTimestamp: '2020-01-01T00:00:00Z', deprecatedLastTimestamp: '2020-01-01T00:00:00Z'",
	} {
		s.post(newEvents+"?dryRun=All", newEvent, fields)
	}
	for _, fields := range []string{"", "involvedObject: {}", "involvedObject: {namespace: other}", "message: " + strings.Repeat("x", 1025), timed} {
		s.post("/api/v1/namespaces/$NS/events?dryRun=All", coreEvent, fields)
	}

	s.explain = false // A real server names a changed field as the core API does.
	s.post(newEvents, newEvent, "")
	for _, fields := range []string{"note: other", "reason: Other", "type: Warning", "series: {count: 2, lastObservedTime: '2020-01-01T00:00:00.000000Z'}"} {
		s.patch(newEvents+"/a", mergePatch, "{%s}", fields)
	}
}
