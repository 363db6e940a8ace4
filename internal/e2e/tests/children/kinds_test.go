package children_test

import (
	"encoding/json"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconq/reconq/informer"
)

const (
	podTemplate = `
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: main
          image: main:1
          ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]
          env: [{name: A, value: "1"}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          resources: {limits: {cpu: "0.5"}}
          readinessProbe: {tcpSocket: {port: 53}}`
	mainContainer = "/spec/template/spec/containers/0"

	applies = "PATCH"
	// These are the refused apply, a read, two dry runs, a patch, and the apply.
	makesRoom = "PATCH GET PATCH PATCH PATCH PATCH"
	// The patch removes what another manager also has.
	patchesFirst = "GET PATCH PATCH"
	// A probe's four numbers cost a dry run each.
	makesRoomInProbe = makesRoom + " PATCH PATCH PATCH PATCH"
)

func deployment() *appsv1.Deployment { return parse[appsv1.Deployment]("spec:" + podTemplate) }

func TestDeployments(t *testing.T) {
	testKind(t, deployment(), map[string]string{
		`[{op: add, path: ` + mainContainer + `/image, value: theirs}]`:                                                          applies,
		`[{op: remove, path: ` + mainContainer + `/ports/0}]`:                                                                    applies,
		`[{op: remove, path: ` + mainContainer + `/resources}]`:                                                                  applies,
		`[{op: add, path: ` + mainContainer + `/env/1/valueFrom/fieldRef/fieldPath, value: spec.nodeName}]`:                      applies,
		`[{op: replace, path: ` + mainContainer + `/env/0, value: {name: A, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}}]`: makesRoom,
		`[{op: add, path: ` + mainContainer + `/readinessProbe, value: {exec: {command: [sh]}}}]`:                                makesRoomInProbe,
		`spec: {template: {spec: {volumes: [{name: scratch, hostPath: {path: /tmp}}]}}}`:                                         makesRoom,
	})
}

func TestStatefulSetsWithClaimTemplates(t *testing.T) {
	testKind(t, parse[appsv1.StatefulSet](`spec:
  replicas: 0
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`+podTemplate,
	), map[string]string{`spec: {replicas: 3}`: applies})
}

func TestServices(t *testing.T) {
	testKind(t, parse[corev1.Service](`spec: {type: NodePort, selector: {app: a}, ports: [{name: http, port: 80}, {name: tls, port: 443, targetPort: 8443}]}`), map[string]string{
		`spec: {selector: {more: b}}`:                           applies,
		`[{op: add, path: /spec/ports/1/targetPort, value: 1}]`: applies,
		`[{op: add, path: /spec/ports/0/port, value: 81}]`:      makesRoom,
		`[{op: add, path: /spec/ports/1/protocol, value: UDP}]`: makesRoom,
	})
}

func TestServicesWithOneUnnamedPort(t *testing.T) {
	testKind(t, parse[corev1.Service](`spec: {ports: [{port: 80}]}`), map[string]string{`[{op: add, path: /spec/ports/0/port, value: 81}]`: makesRoom})
}

func TestJobs(t *testing.T) {
	testKind(t, parse[batchv1.Job](`spec: {parallelism: 2, backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}`),
		map[string]string{`spec: {parallelism: 5}`: applies})
}

func TestSecrets(t *testing.T) {
	want := parse[corev1.Secret](`{data: {empty: ""}, stringData: {password: hunter2}}`)
	testKind(t, want, map[string]string{`stringData: {password: theirs}`: applies, `data: null`: applies})
}

func TestServiceAccounts(t *testing.T) {
	testKind(t, parse[corev1.ServiceAccount](`{automountServiceAccountToken: false, imagePullSecrets: [{name: a}]}`),
		map[string]string{`automountServiceAccountToken: true`: applies, `imagePullSecrets: null`: applies})
}

func TestRoleBindings(t *testing.T) {
	testKind(t, parse[rbacv1.RoleBinding](`{roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: a}]}`),
		map[string]string{`[{op: add, path: /subjects/-, value: {kind: User, name: b}}]`: applies})
}

func TestCustomResources(t *testing.T) {
	testKind(t, parse[Widget](`{spec: {parts: [{name: a}], tags: [a, b], source: {url: a}, free: {a: {b: c}}}, status: {note: mine}}`), map[string]string{
		`spec: {size: 3}`:                      applies,
		`spec: {parts: []}`:                    applies,
		`spec: {tags: [a]}`:                    applies,
		`spec: {free: {a: {b: d}}}`:            applies,
		`spec: {free: {a: {b: null}}}`:         applies,
		`spec: {source: {url: null, path: b}}`: makesRoom,
	})
}

func TestCustomResourcesOfZeros(t *testing.T) {
	testKind(t, parse[Widget](`{}`), map[string]string{`spec: {size: 3}`: applies})
}

// testKind takes a child through its life, and through a move from controller-runtime. edits are
// a stranger's patches, with the requests that undo each.
func testKind[T informer.Object](t *testing.T, want T, edits map[string]string) {
	t.Parallel()
	r := newRig(t)
	creates := applies
	if w, ok := any(want).(*Widget); ok {
		r.installWidgets()
		if len(w.Spec.Parts) > 0 {
			creates = "PATCH PATCH" // Only the reply shows the keys of its lists, for the record.
		}
	}
	f := newFamily[T](r)
	child := f.ensure(want, creates)
	created := contentOf(child)
	f.ensure(want, "")
	f.disturb(child, `metadata: {labels: {team: a}}`)
	f.restart()
	child = f.ensure(want, "")

	edits[`metadata: {labels: {reconq.github.io/managed-by: null}}`] = "GET PATCH GET PATCH"
	edits[`metadata: {annotations: null}`] = applies
	edits[`metadata: {ownerReferences: null}`] = "GET PATCH"
	for patch, requests := range edits {
		t.Log(patch)
		f.disturb(child, patch)
		foreseen, _ := f.shadow(want)
		child = f.ensure(want, requests)
		r.equal(contentOf(foreseen), created)
		r.equal(contentOf(child), created)
		r.equal([]any{child.GetLabels()["team"], metav1.IsControlledBy(child, r.owner)}, []any{"a", true})
		f.ensure(want, "")
	}

	r.ok(r.stranger.Delete(r.ctx, child, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	f.awaitChange(child, child.GetResourceVersion())
	f.ensure(want, "GET "+creates)
	r.ok(f.Prune(r.ctx, r.owner))
	r.equal(len(must(f.cache.ListLive(r.ctx, r.namespace, nil))), 0)
	testMove(f, want)
}

// testMove checks that a child which controller-runtime has made is taken over as it is.
func testMove[T informer.Object](f *family[T], want T) {
	former := want.DeepCopyObject().(T)
	former.SetNamespace(f.namespace)
	former.SetLabels(map[string]string{"former": "a"})
	if w, ok := any(former).(*Widget); ok && w.Spec.Parts == nil {
		w.Spec.Parts, w.Spec.Free = []Part{}, map[string]map[string]string{} // A create would send null.
	}
	f.ok(controllerutil.SetControllerReference(f.owner, former, knownTypes))
	f.ok(f.stranger.Create(f.ctx, former, client.FieldOwner("manager")))
	f.edit(former, `metadata: {labels: {team: a}}`)

	_, fields := f.shadow(want)
	f.equal(fields, []string{
		"metadata.annotations[reconq.github.io/fields]", "metadata.annotations[reconq.github.io/want]", "metadata.labels.former", "metadata.labels[reconq.github.io/managed-by]",
	})
	child := f.ensure(want, "GET PATCH GET PATCH PATCH")
	f.equal(contentOf(child), contentOf(former))
	f.equal([]any{child.GetUID(), child.GetLabels()["team"], child.GetLabels()["former"]}, []any{former.GetUID(), "a", ""})
	f.ensure(want, "")
}

// contentOf returns all of obj but its kind and its metadata.
func contentOf(obj informer.Object) (content map[string]any) {
	must(0, json.Unmarshal(must(json.Marshal(obj)), &content))
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(content, name)
	}
	return content
}
