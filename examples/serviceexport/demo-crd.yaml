# A stand-in for the demo and the tests. A real cluster gets this CRD from its
# multi-cluster Services implementation.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceexports.multicluster.x-k8s.io
spec:
  group: multicluster.x-k8s.io
  names: {kind: ServiceExport, plural: serviceexports}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object}
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema: {type: object}
