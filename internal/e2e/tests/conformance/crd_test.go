package conformance

import (
	"fmt"
	"net/http"
)

func crdLifeCycle(s *session) {
	const (
		crd     = crds + "/gadgets.example.net"
		gadgets = "/apis/example.net/v1/gadgets"
		gadget  = "{apiVersion: example.net/v1, kind: Gadget, metadata: {name: %s, finalizers: [%s]}, anything: [1, two]}"
		schema  = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	)
	// The real server defaults a CRD, and changes its status in the background.
	onCRD := func(request func()) {
		s.only = []string{"kind", "metadata.generation", "metadata.deletionTimestamp", "metadata.finalizers"}
		request()
		s.only = nil
	}
	install := func() {
		s.post(crds, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.example.net},
 spec: {group: example.net, scope: Cluster, names: {kind: Gadget, plural: gadgets},
 versions: [{name: v1, served: true, storage: true, %s}, {name: v2, served: true, %[1]s}]}}`, schema)
		s.await(gadgets, http.StatusOK)
	}
	setServed := func(served bool, code int) {
		onCRD(func() { s.patch(crd, jsonPatch, "[{op: replace, path: /spec/versions/0/served, value: %t}]", served) })
		s.await("/apis/example.net/v1", code)
		s.await(gadgets, code)
	}

	onCRD(install)
	s.post(gadgets, gadget, "a", "")
	s.post(gadgets, gadget, "held", "example.net/hold")
	s.get("/apis/example.net/v2/gadgets")
	s.patch("/apis/example.net/v2/gadgets/a", mergePatch, "{status: {k: v}}")
	s.get(gadgets + "/a/status")

	events := s.watch(gadgets, "")
	setServed(false, http.StatusNotFound)
	events.noteUntil(marker)
	s.get(gadgets)
	setServed(true, http.StatusOK)

	events = s.watch(gadgets, "")
	onCRD(func() { s.delete(crd, "") })
	events.noteUntil("held")
	s.post(gadgets, gadget, "late", "")
	s.patch(gadgets+"/held", mergePatch, "{metadata: {finalizers: null}}")
	events.noteUntil(marker)
	s.await(crd, http.StatusNotFound)
	s.await(gadgets, http.StatusNotFound)

	onCRD(install)
	s.get(gadgets)
}

// An object's managedFields go on naming the version through which it was written.
func droppedVersion(s *session) {
	const (
		relics  = "/apis/$NS.example.net/%s/relics"
		relic   = "{apiVersion: $NS.example.net/%s, kind: Relic, metadata: {name: a}, size: %d}"
		version = "served: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}, other: {type: integer}}}}"
	)
	v1, v2 := fmt.Sprintf(relics, "v1"), fmt.Sprintf(relics, "v2")
	s.install(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: relics.$NS.example.net},
 spec: {group: $NS.example.net, scope: Cluster, names: {kind: Relic, plural: relics},
 versions: [{name: v1, storage: false, `+version+`}, {name: v2, storage: true, `+version+`}]}}`, v1)
	s.patch(v1+"/a?fieldManager=m", applyPatch, relic, "v1", 1)
	s.exchange(http.MethodPatch, crds+"/relics.$NS.example.net", jsonPatch, "[{op: remove, path: /spec/versions/0}]")
	s.await(v1, http.StatusNotFound)
	// A real server stops serving the version a moment before it stops converting to it.
	s.awaitAnswer(http.MethodPatch, v2+"/a?fieldManager=m&dryRun=All", applyPatch, fmt.Sprintf(relic, "v2", 2), http.StatusInternalServerError)

	s.patch(v2+"/a?fieldManager=m", applyPatch, relic, "v2", 2)
	s.patch(v2+"/a?fieldManager=other&force=true", applyPatch, relic, "v2", 3)
	s.patch(v2+"/a?dryRun=All", jsonPatch, "[{op: replace, path: /metadata/managedFields/0/apiVersion, value: $NS.example.net/v2}]")
	s.patch(v2+"/a", mergePatch, "{other: 1}")
	s.patch(v2+"/a?fieldManager=m", applyPatch, relic, "v2", 4)
	s.patch(v2+"/a?fieldManager=m&force=true", applyPatch, relic, "v2", 5)
}
