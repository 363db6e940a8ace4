package conformance

import "net/url"

func selectors(s *session) {
	for _, r := range both {
		s.get(r.path)
		s.post(r.path, "{%s, metadata: {name: b, labels: {k: one}}, spec: {colour: red}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: a-z, labels: {k: two}}}", r.kind)
		s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
		for _, selector := range []string{"", "k", "!k", "k=one", "k!=one", "k in (one,two)", "(("} {
			s.get(r.path + "?labelSelector=" + url.QueryEscape(selector))
		}
		for _, selector := range []string{"metadata.name=a", "metadata.name!=a", "metadata.namespace=other", "spec.colour=red", "spec.colour=", "data.k=v", "junk"} {
			s.get(r.path + "?fieldSelector=" + url.QueryEscape(selector))
		}
	}
}

func paging(s *session) {
	for _, r := range both {
		for _, name := range []string{"a", "b", "c", "e", "f"} {
			s.post(r.path, "{%s, metadata: {name: %s}}", r.kind, name)
		}
		first := s.get(r.path + "?limit=2")
		s.post(r.path, "{%s, metadata: {name: d}}", r.kind)
		s.delete(r.path+"/c", "")
		s.patch(r.path+"/e", mergePatch, "{data: {k: v}}")
		second := s.get(r.path + "?limit=2&continue=" + first.GetContinue())
		s.get(r.path + "?limit=2&continue=" + second.GetContinue())
		s.get(r.path + "?limit=2&labelSelector=!k")
		s.get(r.path + "?resourceVersionMatch=Exact&resourceVersion=" + first.GetResourceVersion())
		s.get(r.path + "?resourceVersionMatch=Exact")
		s.get(r.path + "?continue=junk")
		s.get(r.path + "?limit=junk")
	}
}

func metadataOnly(s *session) {
	const partial = ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
	for _, r := range both {
		s.accept = s.format + partial + "List"
		version := s.get(r.path).GetResourceVersion()
		s.accept = s.format + partial
		events := s.watchFrom(r.path, "resourceVersion="+version)
		s.post(r.path, "{%s, metadata: {name: a}, data: {k: v}}", r.kind)
		s.get(r.path + "/a")
		s.get(r.path + "/b")
		events.noteUntilMarker(r.kind)
		s.accept = s.format + partial + "List"
		s.get(r.path)
	}
}

func badPaths(s *session) {
	s.post(configMaps, "{%s, metadata: {name: a}}", configMapKind)
	for _, path := range []string{
		configMaps + "/b",
		configMaps + "/a/status",
		widgets + "/b",
		"/api/v1/configmaps/a",
		"/api/v1/namespaces/$NS/nodes",
		"/api/v1/namespaces/$NS/gadgets",
		"/api/v1/namespaces/$NS/gadgets/a",
		"/api/v2/configmaps",
		"/apis/apps/v1/gadgets",
		"/apis/apps/v9",
		"/apis/apps/v9/deployments",
		"/apis/example.com/v1/gadgets",
		"/apis/example.com/v1/namespaces/$NS/gadgets/a",
		"/apis/example.com/v2",
		"/apis/example.com/v2/widgets",
		"/apis/example.org",
		"/apis/example.org/v1",
		"/apis/example.org/v1/gadgets",
	} {
		s.get(path)
	}
	s.post("/apis/example.com/v1/widgets", "{%s, metadata: {name: a}}", widgetKind)
	s.post("/api/v1/configmaps", "{%s, metadata: {name: b}}", configMapKind)
	s.post(configMaps+"/b", "{%s, metadata: {name: b}}", configMapKind)
	s.put(configMaps, "{%s, metadata: {name: b}}", configMapKind)
}
