package conformance

func create(s *session) {
	for _, r := range both {
		s.post(r.path, "{%s, metadata: {name: a, uid: mine, deletionTimestamp: '2020-01-01T00:00:00Z'}, data: {k: v}}", r.kind)
		s.get(r.path + "/a")
		s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		s.post(r.path, "{%s, metadata: {}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: 'a/b'}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: b, namespace: other}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: b, resourceVersion: '5'}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: b, labels: 7}}", r.kind)
		s.post(r.path, "{apiVersion: v1, kind: Secret, metadata: {name: b}}")
	}
	s.post(secrets, "{apiVersion: v1, kind: Secret, metadata: {name: a}, type: Opaque, data: {a: YQ==}}")
	s.do("POST", configMaps, jsonType, "{metadata: {name: no-kind}, unknown: 1}")
	s.do("POST", configMaps+"?fieldValidation=Strict", jsonType, "{metadata: {name: strict}, unknown: 1}")
	s.do("POST", configMaps, "text/plain", "{}")

	s.only = []string{"metadata.generateName", "metadata.uid", "data", "stringData"}
	s.post(configMaps, "{%s, metadata: {generateName: web-}}", configMapKind)
	s.post(secrets, "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {k: v}}")
}

func update(s *session) {
	for _, r := range both {
		a := r.path + "/a"
		first := s.post(r.path, "{%s, metadata: {name: a}, data: {k: one}}", r.kind).GetResourceVersion()
		s.put(a, "{%s, metadata: {name: a, resourceVersion: %q}, data: {k: one}}", r.kind, first)
		second := s.put(a, "{%s, metadata: {name: a, resourceVersion: %q}, data: {k: two}}", r.kind, first).GetResourceVersion()
		s.put(a, "{%s, metadata: {name: a, resourceVersion: %q}}", r.kind, first)
		s.put(a, "{%s, metadata: {name: a, resourceVersion: %q, uid: another}}", r.kind, second)
		s.put(a, "{%s, metadata: {name: a, resourceVersion: %q, deletionTimestamp: '2020-01-01T00:00:00Z'}}", r.kind, second)
		s.put(a, "{%s, metadata: {name: a, resourceVersion: %q, generation: 9, labels: {k: v}}, data: {k: two}}", r.kind, second)
		s.put(a, "{%s, metadata: {name: a}}", r.kind)
		s.put(a, "{%s, metadata: {name: b}}", r.kind)
		s.put(r.path+"/b", "{%s, metadata: {name: b}}", r.kind)
	}
}

func patch(s *session) {
	for _, r := range both {
		a := r.path + "/a"
		first := s.post(r.path, "{%s, metadata: {name: a, finalizers: [example.com/a]}, data: {k: v}}", r.kind).GetResourceVersion()
		s.patch(a, mergePatch, "{}")
		s.patch(a, mergePatch, "{data: {k: null, other: v}}")
		s.patch(a, mergePatch, "{metadata: {resourceVersion: %q}}", first)
		s.patch(a, mergePatch, "{metadata: {uid: another}}")
		s.patch(a, mergePatch, "{metadata: {name: b}}")
		s.patch(a, mergePatch, "{metadata: {labels: 7}}")
		s.patch(a, mergePatch, "{metadata: {labels: {}}}")
		s.patch(a, strategicPatch, "{metadata: {finalizers: [example.com/b]}}")
		s.patch(a, jsonPatch, "[{op: test, path: /data/other, value: v}, {op: add, path: /data/k, value: w}]")
		s.patch(a, jsonPatch, "[{op: test, path: /data/other, value: x}]")
		s.patch(a, jsonPatch, "[{op: remove, path: /nothing}]")
		s.patch(a, jsonPatch, "{}")
		s.patch(a, "text/plain", "{}")
		s.patch(a+"?force=true", mergePatch, "{}")
		s.patch(r.path+"/b", mergePatch, "{}")
		s.patch(r.path+"/b", "text/plain", "{}")
	}
}

func apply(s *session) {
	for _, r := range both {
		as := func(manager, metadata, data string) {
			s.patch(r.path+"/a?fieldManager="+manager, applyPatch, "{%s, metadata: {name: a, %s}, data: {%s}}", r.kind, metadata, data)
		}
		as("one", "uid: another", "")
		as("one", "resourceVersion: '1'", "a: x, b: x")
		as("one", "", "a: x, b: x")
		as("one", "resourceVersion: '1'", "a: z")
		as("one", "uid: another", "a: z")
		as("", "", "a: x")
		as("two", "finalizers: [example.com/two]", "a: x, c: x")
		as("two", "", "b: z")
		as("two&force=true", "finalizers: [example.com/two]", "b: z")
		s.patch(r.path+"/a", mergePatch, "{data: {a: edited, d: added}}")
		as("one", "", "a: x")
		as("one&force=true", "finalizers: [example.com/one], labels: {k: v}", "a: x")
		as("one", "managedFields: [{manager: m}]", "")
	}
	s.patch(configMaps+"/a?fieldManager=one", applyPatch, "{%s, metadata: {name: a}, unknown: 1}", configMapKind)
	s.patch(configMaps+"/b?fieldManager=one", applyPatch, "{%s, metadata: {name: a}}", configMapKind)
	s.patch(configMaps+"/a?fieldManager=one", applyPatch, "{metadata: {name: a}}")
}

func applyCustom(s *session) {
	for _, manager := range []string{"one", "two"} {
		const config = "{%s, metadata: {name: a}, spec: {parts: [{name: %s}]}, status: {%[2]s: x}}"
		s.patch(widgets+"/a/status?fieldManager="+manager, applyPatch, config, widgetKind, manager)
		s.patch(widgets+"/a?fieldManager="+manager, applyPatch, config, widgetKind, manager)
	}
}

func dryRun(s *session) {
	for _, r := range both {
		s.post(r.path+"?dryRun=All", "{%s, metadata: {name: a}}", r.kind)
		s.post(r.path+"?dryRun=All", "{%s, metadata: {name: a, resourceVersion: '5'}}", r.kind)
		s.post(r.path+"?dryRun=Some", "{%s, metadata: {name: a}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		s.patch(r.path+"/a?dryRun=All", mergePatch, "{data: {k: v}}")
		s.delete(r.path+"/a", "{dryRun: [All]}")
		s.delete(r.path+"/a?dryRun=All", "")
		s.get(r.path)
	}
}

func status(s *session) {
	// A real server gives a writer of status the other fields that it sent, too.
	s.only = []string{"metadata.generation", "metadata.resourceVersion", "metadata.labels", "data", "spec.replicas", "status"}
	s.post(widgets, "{%s, metadata: {name: a}, data: {k: one}, status: {k: one}}", widgetKind)
	s.patch(widgets+"/a/status", mergePatch, "{metadata: {labels: {k: v}}, data: {k: two}, status: {k: two}}")
	s.patch(widgets+"/a", mergePatch, "{data: {k: three}, status: {k: three}}")
	s.patch(widgets+"/a", mergePatch, "{status: null}")
	s.get(widgets + "/a/status")

	s.post(deployments, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 1, %s}, status: {replicas: 1}}", workload)
	s.patch(deployments+"/a/status", mergePatch, "{metadata: {labels: {k: v}}, spec: {replicas: 2}, status: {replicas: 2}}")
	s.patch(deployments+"/a", mergePatch, "{spec: {replicas: 3}, status: {replicas: 3}}")
	s.patch(deployments+"/a", mergePatch, "{metadata: {labels: {k: v}}}")
	s.patch(deployments+"/a", mergePatch, "{metadata: {annotations: {k: v}}}")
}
