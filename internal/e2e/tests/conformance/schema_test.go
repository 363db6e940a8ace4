package conformance

import (
	"net/http"
	"net/http/httptest"
)

const (
	parts    = "/apis/example.com/v1/namespaces/$NS/parts"
	partKind = "apiVersion: example.com/v1, kind: Part"
)

const partCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: parts.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Part, plural: parts}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          metadata: {type: object, properties: {name: {type: string, maxLength: 10}}}
          spec:
            type: object
            required: [size]
            properties:
              size: {type: string, enum: [S, M]}
              replicas: {type: integer, format: int32, minimum: 0, maximum: 10}
              ratio: {type: number}
              code: {type: string, pattern: '^[a-z]+$', maxLength: 3}
              at: {type: string, format: date-time}
              note: {type: string, nullable: true}
              port: {x-kubernetes-int-or-string: true}
              limits: {type: object, default: {}, properties: {count: {type: integer, default: 3}}}
              tags: {type: array, maxItems: 3, x-kubernetes-list-type: set, items: {type: string}}
              byName: {type: object, additionalProperties: {type: object, properties: {kept: {type: boolean, default: true}}}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {closed: {type: object}}}
              inner: {type: object, x-kubernetes-embedded-resource: true, properties: {data: {type: string}}}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                items: {type: object, required: [port], properties: {port: {type: integer}, protocol: {type: string, default: TCP}}}
          status:
            type: object
            default: {ready: 0}
            required: [ready]
            properties: {ready: {type: integer}, replicas: {type: integer}, selector: {type: string}}
  - name: v2
    served: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: string}}}}}}
`

func customSchema(s *session) {
	s.install(partCRD, parts)
	s.only = []string{"metadata.generation", "metadata.resourceVersion", "spec", "status", "other"}
	s.explain = true
	for _, fields := range []string{
		"", "size: L", "replicas: 11", "replicas: -1", "replicas: 1.5", "replicas: '1'", "ratio: 1", "ratio: 0.5", "code: A", "code: abcd",
		"code: null", "at: today", "at: '2020-01-01T00:00:00Z'", "note: null", "port: 1", "port: http", "port: true", "limits: null",
		"limits: {count: 0}", "limits: []", "tags: [a, a]", "tags: [a, b, c, d]", "tags: [null]", "byName: {a: {unknown: 1}, b: null}",
		"free: {a: {b: null}, closed: {c: 1}}", "inner: {data: d}", "inner: {apiVersion: v1, kind: K, metadata: {name: a}, unknown: 1}",
		"ports: [{port: 1}, {port: 1, protocol: UDP, unknown: {}}]", "ports: [{port: 1}, {port: 1, protocol: TCP}]", "ports: [{}]", "unknown: null",
	} {
		s.post(parts+"?dryRun=All", "{%s, metadata: {name: a}, spec: {<<: {size: S}, %s}}", partKind, fields)
	}
	s.post(parts, "{%s, metadata: {name: a}}", partKind)
	s.post(parts, "{%s, metadata: {name: a}, spec: {}}", partKind)
	s.post(parts, "{%s, metadata: {name: a-name-too-long}, spec: {size: S}}", partKind)
	s.post(parts, "{%s, metadata: {name: a}, spec: {size: S}, status: {ready: invalid}, other: 1}", partKind)
	s.patch(parts+"/a", mergePatch, "{spec: {limits: null}}")
	s.patch(parts+"/a", mergePatch, "{spec: {size: null}}")
	s.patch(parts+"/a/status", mergePatch, "{status: {ready: null, replicas: 1}}")
	s.patch(parts+"/a/status", mergePatch, "{spec: {size: L}, status: {ready: 1}}")
	s.get("/apis/example.com/v2/namespaces/$NS/parts/a")

	// Only v2 allows this size. Through v1 it may stay, but not change to another.
	s.post("/apis/example.com/v2/namespaces/$NS/parts", "{apiVersion: example.com/v2, kind: Part, metadata: {name: b}, spec: {size: L}}")
	s.patch(parts+"/b", mergePatch, "{spec: {code: a}}")
	s.patch(parts+"/b", mergePatch, "{spec: {size: XL}}")

	s.explain = false
	s.only = []string{"metadata.managedFields", "spec", "status"}
	for _, fields := range []string{"ports: [{port: 1}], port: http", "ports: [{port: 1}], port: http", "unknown: 1", "code: A", "free: {a: 1}", "replicas: a"} {
		s.patch(parts+"/c?fieldManager=m", applyPatch, "{%s, metadata: {name: c}, spec: {size: S, %s}}", partKind, fields)
	}
}

func unknownFields(s *session) {
	s.only = []string{"metadata.name", "data", "unknown"}
	for _, r := range both {
		for _, query := range []string{"", "&fieldValidation=Warn", "&fieldValidation=Ignore", "&fieldValidation=Strict"} {
			s.do("POST", r.path+"?dryRun=All"+query, jsonType, "{"+r.kind+", metadata: {name: a, unknown: 1}, unknown: {}}")
			s.post(r.path, "{%s, metadata: {name: a}}", r.kind)
			s.patch(r.path+"/a?"+query, mergePatch, "{unknown: 1, data: {k: v}}")
			s.patch(r.path+"/a?"+query, mergePatch, "{unknown: null}")
			s.patch(r.path+"/a?fieldManager=m"+query, applyPatch, "{%s, metadata: {name: a}, unknown: 1}", r.kind)
		}
	}
}

func conversionWebhook(s *session) {
	const hooks = "/apis/$NS.example.org/v1/hooks"
	webhook := httptest.NewTLSServer(http.NotFoundHandler()) // with one version, it is never called
	defer webhook.Close()
	s.install(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: hooks.$NS.example.org},
 spec: {group: $NS.example.org, scope: Cluster, names: {kind: Hook, plural: hooks},
 conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: '`+webhook.URL+`'}}},
 versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, hooks)
	s.post(hooks, "{apiVersion: $NS.example.org/v1, kind: Hook, metadata: {name: a}}")
}
