apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size, parts]
              properties:
                size: {type: integer}
                color: {type: string, default: grey}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      count: {type: integer, default: 1}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                source:
                  type: object
                  x-kubernetes-validations: [{rule: "has(self.url) != has(self.path)"}]
                  properties:
                    url: {type: string}
                    path: {type: string}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                note: {type: string}
