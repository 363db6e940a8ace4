apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.reconq.example.com
spec:
  group: reconq.example.com
  names: {kind: Gateway, plural: gateways}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Applied, type: string, jsonPath: '.status.conditions[?(@.type=="Applied")].status'}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # It is also the Service's name, and a label's value.
                name: {type: string, maxLength: 63, pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'}
            spec:
              type: object
              required: [image]
              properties:
                image:
                  description: The proxy's container image.
                  type: string
                  minLength: 1
                replicas:
                  description: How many Pods to run. Leave it out to let an autoscaler decide.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 2147483647
                ports:
                  description: The TCP ports on which the proxy listens. With none, there is no Service.
                  type: array
                  maxItems: 100
                  x-kubernetes-list-type: set
                  items: {type: integer, minimum: 1, maximum: 65535}
                serviceType:
                  description: The Service's type. The default is ClusterIP.
                  type: string
                  enum: [ClusterIP, NodePort, LoadBalancer]
                serviceAccountName:
                  description: An existing ServiceAccount to run as. By default the Gateway gets its own.
                  type: string
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that the conditions are about.
                  type: integer
                  format: int64
                conditions:
                  description: Applied and Ready.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
