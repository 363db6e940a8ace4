package children_test

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// A drawer makes the YAML of random wanted objects. No two differ in a field that is immutable.
type drawer struct{ *rand.Rand }

func (d drawer) oneOf(choices ...string) string { return choices[d.IntN(len(choices))] }

// maybe returns one of the choices, or nothing.
func (d drawer) maybe(choices ...string) string {
	if d.IntN(3) == 0 {
		return ""
	}
	return d.oneOf(choices...)
}

func join(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func object(members ...string) string { return "{" + join(members) + "}" }

// list returns the items that are not empty, in a random order.
func (d drawer) list(items ...string) string {
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return "[" + join(items) + "]"
}

func (d drawer) metadata() string {
	return "metadata: " + object(d.maybe(`labels: {a: "1"}`, `labels: {a: "2", b: "1"}`), d.maybe(`annotations: {c: "1"}`, `annotations: {c: "2"}`))
}

func (d drawer) container(name string) string {
	return object("name: "+name, "image: "+d.oneOf(`"a:1"`, `"a:2"`, `"a:latest"`, "a"),
		d.maybe("args: [a]", "args: [b, c]", "args: []"),
		d.oneOf("", "", "imagePullPolicy: Never"),
		d.maybe("env: "+d.list(d.maybe(`{name: A, value: "1"}`, `{name: A, value: "2"}`, `{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}`),
			d.maybe(`{name: B, value: "1"}`, `{name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}`), d.maybe(`{name: C}`))),
		d.maybe("ports: "+d.list(d.maybe("{containerPort: 53}", "{containerPort: 53, name: dns}"), d.maybe("{containerPort: 53, protocol: UDP}"), d.maybe("{containerPort: 80, name: http}"))),
		d.maybe(`resources: {limits: {cpu: "0.5"}}`, `resources: {limits: {cpu: "1", memory: 1Gi}, requests: {memory: 1Mi}}`),
		d.maybe("readinessProbe: {tcpSocket: {port: 53}}", "readinessProbe: {httpGet: {port: 80}, periodSeconds: 3}", "readinessProbe: {exec: {command: [sh]}}"),
		d.maybe("securityContext: {runAsUser: 1}", "securityContext: {runAsUser: 2, privileged: false}", "securityContext: {capabilities: {drop: [ALL]}}"))
}

func (d drawer) template(more string) string {
	return "template: " + object("metadata: "+object("labels: {app: a}", d.maybe(`annotations: {hash: "1"}`, `annotations: {hash: "2"}`)), "spec: "+object(more,
		"containers: "+d.list(d.container("main"), d.maybe(d.container("side"))),
		d.maybe("initContainers: "+d.list("{name: first, image: a}", d.maybe("{name: second, image: a}"))),
		d.maybe("serviceAccountName: admin", "serviceAccountName: viewer", "serviceAccount: old"),
		d.maybe("nodeSelector: {a: b}", "nodeSelector: {a: c, d: e}", "nodeSelector: {}"),
		d.maybe("tolerations: [{key: a, operator: Exists}]", "tolerations: [{key: b}, {key: c}]", "tolerations: []"),
		d.maybe("terminationGracePeriodSeconds: 0", "terminationGracePeriodSeconds: 60"),
		d.maybe("imagePullSecrets: [{name: a}]", "imagePullSecrets: [{name: b}, {name: a}]"),
		d.maybe("securityContext: {fsGroup: 1}", "securityContext: {fsGroup: 2, runAsNonRoot: true}"),
		d.maybe("volumes: "+d.list(d.maybe("{name: v, emptyDir: {}}", "{name: v, configMap: {name: a}}", "{name: v, secret: {secretName: a}}"), d.maybe("{name: w, hostPath: {path: /tmp}}")))))
}

func (d drawer) workload(more ...string) string {
	return object(d.metadata(), "spec: "+object(append(more, "selector: {matchLabels: {app: a}}", d.template(""), d.maybe("minReadySeconds: 1", "minReadySeconds: 2"))...))
}

func (d drawer) deployment() string {
	return d.workload(d.maybe("replicas: 0", "replicas: 3"), d.maybe("strategy: {type: Recreate}", "strategy: {type: RollingUpdate}", "strategy: {rollingUpdate: {maxSurge: 2}}"))
}

func (d drawer) statefulSet() string {
	return d.workload(d.maybe("replicas: 0", "replicas: 3"), "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]",
		d.maybe("updateStrategy: {type: OnDelete}", "updateStrategy: {type: RollingUpdate}", "updateStrategy: {rollingUpdate: {partition: 2}}"))
}

func (d drawer) daemonSet() string {
	return d.workload(d.maybe("updateStrategy: {type: OnDelete}", "updateStrategy: {type: RollingUpdate}", "updateStrategy: {rollingUpdate: {maxUnavailable: 2}}"))
}

func (d drawer) cronJob() string {
	return object(d.metadata(), "spec: "+object("schedule: "+d.oneOf(`"@daily"`, `"@hourly"`), d.maybe("suspend: true", "suspend: false"), d.maybe("concurrencyPolicy: Forbid"),
		"jobTemplate: {spec: "+object(d.maybe("backoffLimit: 0", "backoffLimit: 2"), d.template("restartPolicy: Never"))+"}"))
}

func (d drawer) service() string {
	return object(d.metadata(), "spec: "+object(
		d.maybe("type: ClusterIP", "type: NodePort", "type: NodePort, externalTrafficPolicy: Local", "type: LoadBalancer"),
		d.maybe("selector: {app: a}", "selector: {app: b, tier: c}"),
		d.maybe("sessionAffinity: ClientIP", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}"),
		"ports: "+d.list(d.oneOf("{name: http, port: 80}", "{name: http, port: 80, targetPort: 8080}", "{name: http, port: 81}"), d.maybe("{name: dns, port: 53}", "{name: dns, port: 53, protocol: UDP}"))))
}

func (d drawer) configMap() string {
	return object(d.metadata(), d.maybe("data: "+object(d.maybe("a: b", "a: c", `a: ""`), d.maybe("d: e"))), d.maybe("binaryData: {f: AA==}", "binaryData: {f: AQ==}"))
}

func (d drawer) secret() string {
	return object(d.metadata(), d.maybe("data: "+object(d.maybe("a: AA==", "a: AQ==", `a: ""`))), d.maybe("stringData: {b: c}", "stringData: {a: d}"))
}

func (d drawer) serviceAccount() string {
	return object(d.metadata(), d.maybe("automountServiceAccountToken: false", "automountServiceAccountToken: true"),
		d.maybe("imagePullSecrets: "+d.list(d.maybe("{name: a}"), d.maybe("{name: b}"))), d.maybe("secrets: "+d.list("{name: a}", d.maybe("{name: b}"))))
}

func (d drawer) networkPolicy() string {
	return object(d.metadata(), "spec: "+object(d.maybe("podSelector: {matchLabels: {a: b}}", "podSelector: {matchLabels: {a: c}}"),
		d.maybe("ingress: [{}]", "ingress: [{ports: [{port: 80}]}, {from: [{podSelector: {}}]}]"), d.maybe("egress: [{}]", "egress: [{ports: [{port: 53}]}]"),
		d.oneOf("", "", "policyTypes: [Egress]", "policyTypes: [Ingress, Egress]")))
}

func (d drawer) role() string {
	return object(d.metadata(), d.maybe("rules: "+d.list(d.maybe(`{apiGroups: [""], resources: [pods], verbs: [get]}`), d.maybe(`{apiGroups: [apps], resources: ["*"], verbs: [list]}`))))
}

func (d drawer) roleBinding() string {
	return object(d.metadata(), "roleRef: {kind: ClusterRole, name: view}", d.maybe("subjects: "+d.list(d.maybe("{kind: User, name: a}"), d.maybe("{kind: Group, name: b}"))))
}

func (d drawer) budget() string {
	return object(d.metadata(), "spec: "+object(d.maybe("minAvailable: 1", `minAvailable: "50%"`, "maxUnavailable: 1"), d.maybe("selector: {}", "selector: {matchLabels: {a: b}}")))
}

func (d drawer) widget() string {
	return object(d.metadata(), "spec: "+object(d.maybe("size: 1", "size: 2"), d.maybe("color: red", "color: blue"),
		d.maybe("parts: "+d.list(d.maybe("{name: a}", "{name: a, count: 2}", "{name: a, count: 3}"), d.maybe("{name: b}"))), d.maybe("tags: "+d.list("a", d.maybe("b"), d.maybe("c"))),
		d.maybe("source: {url: a}", "source: {url: b}", "source: {path: a}"), d.maybe("free: {a: {b: c}}", "free: {a: {b: d, e: f}, g: {}}")))
}
