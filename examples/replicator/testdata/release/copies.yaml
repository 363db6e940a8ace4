apiVersion: v1
data:
  colour: blue
kind: ConfigMap
metadata:
  annotations:
    reconq.example.com/copy-of: src/settings
  creationTimestamp: "2026-12-29T17:40:59Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:colour: {}
      f:metadata:
        f:annotations:
          .: {}
          f:reconq.example.com/copy-of: {}
    manager: replicator
    operation: Update
    time: "2026-12-29T17:40:59Z"
  name: settings
  namespace: a
  resourceVersion: "213"
  uid: 4c1f7367-4021-490f-9b09-c2e784ed7fe9
---
apiVersion: v1
data:
  colour: blue
kind: ConfigMap
metadata:
  annotations:
    reconq.example.com/copy-of: src/settings
  creationTimestamp: "2026-12-29T17:40:59Z"
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        .: {}
        f:colour: {}
      f:metadata:
        f:annotations:
          .: {}
          f:reconq.example.com/copy-of: {}
    manager: replicator
    operation: Update
    time: "2026-12-29T17:40:59Z"
  name: settings
  namespace: b
  resourceVersion: "214"
  uid: 343a11bc-e9a0-41eb-9721-e358916fa889
