// Package informertest tests controllers against a Kubernetes API server that
// runs inside the test and starts in microseconds.
//
//	cluster := informertest.NewCluster(t, informertest.WithObjects(pod))
//	client := cluster.Client()
//	cluster.Run(client, newController(client))
//	cluster.Settle()
//	writes := cluster.TakeWrites()
//
// It needs no sockets and no binaries, and works in parallel tests and on the
// virtual time of [testing/synctest]. Any test that uses it fails if code changes
// an object that it read from an informer with the Shared option.
//
// Importing the package removes the throttle from client-go's utilruntime.ErrorHandlers, which would
// sleep for decades on a bubble's clock. On client-go v0.34, give client-go's own informers a resync
// period: with none they hang a bubble.
//
// # What the cluster has
//
// [NewCluster] has resource versions, UIDs, generations, conflicts, preconditions, no-op writes, dry
// runs, finalizers, selectors, paging, bookmarks, streaming lists, the four kinds of patch, managed
// fields, protobuf, metadata-only reads, and the subresources status, scale, approval, eviction,
// binding and token. A request's body is limited to 3 MiB, as on a real server.
//
// A CRD is served as soon as its create returns, and can be changed and deleted. Its objects are
// defaulted, pruned and checked against its schema: required fields, types, formats, enums, bounds,
// patterns, and the keys of lists. An update may keep an invalid value that it does not change. The
// schema also tells server-side apply how lists merge, and selectableFields and scale work. Without
// package cel, the test's log says that CEL rules were skipped.
//
// # What it checks
//
// No option turns these checks off.
//
//   - Metadata: names by the rule of their kind, labels, annotations, finalizers and owner references.
//   - Custom objects: their CRD's schema.
//   - Unknown fields: dropped with a warning, or refused if the request asks for strict validation. An
//     apply that has one is always refused.
//   - ConfigMaps and Secrets: keys, the limit of 1 MiB, immutable, and a change of a Secret's type.
//   - Workloads: negative replicas, the template's labels, and that the selector matches them. No
//     change to a selector, a Job's template (but for where a suspended one's Pods may run), or a
//     StatefulSet's service, claim templates or management policy.
//   - Pods: no change to the spec but what a real server allows. Assign a Node with binding, or in
//     WithObjects.
//   - Services: ports' names, a repeated port, and a change of clusterIP.
//   - Other immutable fields: a roleRef, a CRD's scope, a signed certificate, and those of a few more
//     kinds, which internal/apiserver/immutable.go lists.
//   - Events: their namespace. Of one with an eventTime, the action, reason and reporter, and a note of
//     at most 1 kB.
//   - Evictions: the PodDisruptionBudget's status, which the test sets: observedGeneration: 1 and
//     disruptionsAllowed, say.
//
// # How it differs from a real cluster
//
// A conformance suite sends the same requests, scripted and random, to this cluster and to a
// kube-apiserver 1.34, and compares the answers. So /version says 1.34. These are the known differences.
//
//   - Defaulting of built-in kinds: none, except a new Pod's and Namespace's phase, a Namespace's name
//     label and a Secret's stringData. A Service gets no address, and a Job no selector.
//   - Validation of built-in kinds: field types and the checks above only. A Pod needs no container,
//     say, and an immutable field that is not listed can change. A field behind a feature gate is kept.
//   - CEL: only a CRD's, with cel.WithRules, and only once the schema is met. A rule that does not
//     compile fails a write, not the CRD, and its estimated cost is not checked. Admission policies are
//     ignored.
//   - A CRD itself: only its names, scope and versions are checked. Its schema need not be structural,
//     and a version with none takes any content. Only a clash of kinds is noticed.
//   - Custom objects: versions differ only in name and schema: no conversion webhook is called, and the
//     storage version's schema prunes nothing. An embedded object's metadata is checked only as far as
//     the schema says. An apply to scale works, which Kubernetes 1.34 can answer with a 500.
//   - Admission: only the checks of [Cluster.ConfigAs], and your own functions, which see no delete,
//     and the whole object in place of a Scale. No quotas, limit ranges or Pod security. A namespace,
//     or a Pod's ServiceAccount, need not exist, and none does at the start.
//   - RBAC: the only default role is cluster-admin, which can be bound but not read: give view, edit or
//     any other in a file. An aggregated ClusterRole grants its rules, but does not show them.
//     nonResourceURLs are not enforced.
//   - Accounts: that of ConfigAs need not exist. A token is not a JWT, and ignores its expiry,
//     audiences and bound object. Any other credentials are an administrator's.
//   - Controllers: only garbage collection, namespace deletion and CRDs, each done before the request
//     that causes it returns. The conformance suite's server runs only the last, so the others are not
//     compared.
//   - Evictions: a budget's count falls, but nothing raises it again or sets its conditions. The Pod
//     gets no DisruptionTarget condition.
//   - Owners: one that never existed counts as present, so a test can have a Pod without its
//     ReplicaSet. An owner is found by its UID alone. A repeated reference is kept.
//   - Kubelets: none: a Pod with a nodeName stays Terminating until it is deleted with a grace period
//     of 0.
//   - Built-in versions: the stable ones of the client-go in use; WithResource adds an alpha or beta
//     one. Versions are not converted, so autoscaling/v1 and v2, and the two kinds of Event, hold
//     separate objects.
//   - CRDs and APIServices: JSON only, with no strategic merge patch, unless WithScheme has their Go
//     type, which lets a client send protobuf. An APIService is only stored: it gets no status, and
//     serves nothing.
//   - Managed fields: a field that a write cannot change, such as spec through status, never changes
//     owner.
//   - History: a watch or a page can resume across at least 1,000 changes to its resource, and gets a
//     410 after 2,000.
//   - Errors and warnings: codes and reasons match, but not every message. The only warnings are of
//     unknown and repeated fields.
//   - Refused with a 501: other subresources (log, exec, resize, ephemeralcontainers, finalize), token
//     and access reviews, shard selectors, OpenAPI.
//   - Refused with a 404: the old bindings resource.
//   - Refused with a 406 or 415: tables and CBOR.
//
// Older servers differ from 1.34, and so from this cluster, in these ways too:
//
//   - 1.33 and 1.29: an update of a deleted object that names its UID is a 409, not a 404. A create
//     under a CRD that is being deleted is a 405, not a 403. resource.k8s.io/v1 is not served.
//   - 1.29: a Pod has no generation. A CRD has no selectableFields. An update is refused for an invalid
//     value that it leaves unchanged. Some errors are worded differently.
package informertest
