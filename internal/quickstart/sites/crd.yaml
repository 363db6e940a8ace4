apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: sites.example.com}
spec:
  group: example.com
  names: {kind: Site, plural: sites}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63} # It becomes a label's value.
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, format: int32, minimum: 0, maximum: 1000, default: 1}
                secret: {type: string, maxLength: 253}
            status:
              type: object
              properties:
                ready: {type: integer, format: int32}
                observedGeneration: {type: integer, format: int64}
                conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
