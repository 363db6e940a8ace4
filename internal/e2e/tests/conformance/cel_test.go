package conformance

const (
	volumes    = "/apis/example.com/v1/namespaces/$NS/volumes"
	volumeKind = "apiVersion: example.com/v1, kind: Volume"
)

// v2 has no rules, and so can store what v1's refuse.
const volumeCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Volume, plural: volumes}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-validations: [{rule: "!self.metadata.name.startsWith('system-')", message: the name is reserved}]
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: self.replicas <= self.limit, fieldPath: .replicas, reason: FieldValueForbidden, messageExpression: "self.limit == 3 ? 'over the default' : 'over the limit'"}
            properties:
              replicas: {type: integer, default: 1}
              limit: {type: integer, default: 3}
              size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf, message: a volume cannot shrink}]}
              class: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: self == oldSelf}]}
              zone: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: "self.startsWith('eu-')", messageExpression: "'no zone ' + self"}]}
              format:
                type: string
                maxLength: 20
                x-kubernetes-validations: [{rule: "self != 'fat' || oldSelf.orValue('') == 'fat'", optionalOldSelf: true, message: fat is only for old volumes}]
              quota: {x-kubernetes-int-or-string: true, x-kubernetes-validations: [{rule: "type(self) == int || isQuantity(self)"}]}
              ratio: {type: number, x-kubernetes-validations: [{rule: self < 1.5}]}
              mounts:
                type: array
                maxItems: 5
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, maxLength: 20}
                    path: {type: string, maxLength: 20, x-kubernetes-validations: [{rule: "self.startsWith('/')"}, {rule: self == oldSelf}]}
          status:
            type: object
            properties:
              replicas: {type: integer, x-kubernetes-validations: [{rule: self < 100}]}
  - name: v2
    served: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func installVolumes(s *session) {
	s.install(volumeCRD, volumes)
	s.only, s.quote = []string{"metadata.generation", "spec", "status"}, true
}

func rulesOnCreate(s *session) {
	installVolumes(s)
	for _, spec := range []string{
		"", "replicas: 4", "replicas: 6, limit: 5", "zone: eu-1", "zone: us-1", "format: fat", "format: ext4", "size: 1, class: fast",
		"quota: 1", "quota: 1Gi", "quota: lots", "ratio: 1", "ratio: 2", "ratio: 1.75", "mounts: [{name: a, path: /a}, {name: b, path: b}]", "zone: us-1, replicas: 4",
	} {
		s.post(volumes+"?dryRun=All", "{%s, metadata: {name: a}, spec: {%s}}", volumeKind, spec)
	}
	s.post(volumes, "{%s, metadata: {name: system-a}}", volumeKind)
	s.post(volumes, "{%s, metadata: {name: a}, status: {replicas: 100}}", volumeKind)
	s.post(volumes, "{%s, metadata: {name: a}, spec: {zone: us-1}}", volumeKind)
	s.patch(volumes+"/b?fieldManager=m", applyPatch, "{%s, metadata: {name: b}, spec: {zone: us-1}}", volumeKind)
}

func transitionRules(s *session) {
	installVolumes(s)
	s.post(volumes, "{%s, metadata: {name: a}, spec: {size: 2, class: fast, mounts: [{name: a, path: /a}]}}", volumeKind)
	for _, spec := range []string{
		"size: 1", "size: 3", "class: slow", "class: null", "class: slow", "format: fat", "format: ext4", "format: fat",
		"mounts: [{name: a, path: /b}]", "mounts: [{name: b, path: /b}, {name: a, path: /a}]",
	} {
		s.patch(volumes+"/a", mergePatch, "{spec: {%s}}", spec)
	}
	s.patch(volumes+"/a?fieldManager=m&force=true", applyPatch, "{%s, metadata: {name: a}, spec: {size: 1}}", volumeKind)
	s.patch(volumes+"/a/status", mergePatch, "{status: {replicas: 100}}")
	s.patch(volumes+"/a/status", mergePatch, "{spec: {size: 1}, status: {replicas: 1}}")
	s.patch(volumes+"/a/scale", mergePatch, "{spec: {replicas: 4}}")
	s.patch(volumes+"/a/scale", mergePatch, "{spec: {replicas: 3}}")

	s.quote, s.explain = false, true // No rule forbids these, but the scale subresource does.
	s.patch(volumes+"/a", mergePatch, "{spec: {replicas: -1}}")
	s.patch(volumes+"/a/status", mergePatch, "{status: {replicas: -1}}")
}

func ratchetedRules(s *session) {
	installVolumes(s)
	s.post("/apis/example.com/v2/namespaces/$NS/volumes", `{apiVersion: example.com/v2, kind: Volume, metadata: {name: a},
 spec: {replicas: 1, limit: 3, zone: us-1, format: fat, mounts: [{name: a, path: a}]}}`)
	for _, spec := range []string{
		"size: 1", "zone: us-2", "mounts: [{name: b, path: /b}, {name: a, path: a}]", "mounts: [{name: c, path: a}]",
		"format: ext4", "format: fat", "zone: eu-1", "zone: us-1",
	} {
		s.patch(volumes+"/a", mergePatch, "{spec: {%s}}", spec)
	}
	s.patch(volumes+"/a/status", mergePatch, "{status: {replicas: 1}}")
}
