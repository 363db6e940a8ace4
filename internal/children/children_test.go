package children

import (
	"fmt"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/reconq/reconq/internal/mergepatch"
)

func fromYAML(t testing.TB, text string) mergepatch.Document {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	doc, _ := mergepatch.Parse(data) // It is nil for null.
	return doc
}

func shareIn(t testing.TB, text string) share {
	t.Helper()
	s := parseShare([]byte(mergepatch.Canonical(fromYAML(t, text))))
	if text != "" && !s.exists() {
		t.Fatalf("%s is no set of fields", text)
	}
	return s
}

func TestEncodeWantedLeavesOutOnlyWhatIsNotSet(t *testing.T) {
	type limits struct {
		Max int `json:"max"`
		Min int `json:"min,omitempty"`
	}
	type custom struct {
		Spec struct {
			Size     int                `json:"size"`
			Names    []string           `json:"names"`
			Pointer  *int               `json:"pointer"`
			Required limits             `json:"required"`
			Optional limits             `json:"optional,omitempty"` //nolint:modernize // As generated types have it.
			Off      *bool              `json:"off,omitempty"`
			Empty    []string           `json:"empty,omitzero"`
			ByNumber map[int]limits     `json:"byNumber,omitempty"`
			Port     corev1.ServicePort `json:"port,omitzero"`
		} `json:"spec,omitempty"` //nolint:modernize // Likewise.
	}
	var full custom
	full.Spec.Optional.Min, full.Spec.Off, full.Spec.Empty = 1, new(false), []string{}
	full.Spec.ByNumber, full.Spec.Port.Name = map[int]limits{7: {}}, "a"
	set := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Replicas: new(int32(0)), VolumeClaimTemplates: make([]corev1.PersistentVolumeClaim, 1)}}
	set.Annotations, set.Spec.Template.Labels = map[string]string{}, map[string]string{}
	set.Spec.Template.Spec = corev1.PodSpec{
		Containers:   []corev1.Container{{Args: []string{""}, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{}}}},
		Volumes:      []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}}},
		NodeSelector: map[string]string{"a": ""},
	}

	for want, v := range map[string]any{
		`spec: {size: 0, names: [], required: {max: 0}}`: new(custom),
		`spec: {size: 0, names: [], required: {max: 0}, optional: {max: 0, min: 1}, "off": false, empty: [], byNumber: {7: {max: 0}}, port: {name: a, port: 0}}`:                     &full,
		`spec: {replicas: 0, volumeClaimTemplates: [{}], template: {spec: {containers: [{args: [""], resources: {limits: {}}}], volumes: [{emptyDir: {}}], nodeSelector: {a: ""}}}}`: set,
		`spec: {ports: [{port: 80}]}`: &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
		`spec: {ports: [{port: 53, protocol: UDP}, {name: last, port: 53}]}`: &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{
			{Name: "first", Port: 53, Protocol: "TCP"}, {Port: 53, Protocol: "UDP"}, {Name: "last", Port: 53},
		}}},
		`roleRef: {name: a}`: &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Name: "a"}},
		`data: {a: ""}`:      &corev1.Secret{Data: map[string][]byte{"a": nil}},
	} {
		_, isCustom := v.(*custom)
		got, err := encodeWanted(v, !isCustom)
		if err != nil || !mergepatch.Equal(got, fromYAML(t, want)) {
			t.Errorf("\n got %s, %v\nwant %s", mergepatch.Canonical(got), err, want)
		}
	}
}

func TestAChildIsNotCurrentAfterAnyLossOfAField(t *testing.T) {
	const tcp, udp = `'k:{"port":53,"protocol":"TCP"}': {.: {}, "f:port": {}}`, `'k:{"port":53,"protocol":"UDP"}': {.: {}, "f:port": {}, "f:protocol": {}}`
	for _, c := range []struct {
		set, wanted, stored string
		owns                bool
	}{
		{`{"f:a": {"f:b": {}}}`, `a: {b: 1}`, ``, true},
		{`{"f:a": {"f:b": {}}}`, `a: {b: 1, c: 1}`, ``, false},
		{`{"f:a": {"f:b": {}, "f:c": {}}}`, `a: {b: 1}`, ``, false},
		{`{"f:a": {}}`, `a: {b: [{c: 1}]}`, `a: {b: [{c: 1, default: 1}]}`, true},
		{`{"f:a": {}}`, `a: {b: 1}`, `a: {b: 2}`, false},
		{`{"f:a": {}}`, `a: {b: 1}`, `a: {}`, false},
		{`{"f:b": {}}`, `{a: [], b: 1}`, `{b: 1}`, true},
		{`{"f:a": {"v:1": {}, "v:2": {}}}`, `a: [1, 2]`, `a: [1, 3, 2]`, true},
		{`{"f:a": {"v:1": {}, "v:2": {}}}`, `a: [1, 2]`, `a: [2, 1]`, false},
		{`{"f:metadata": {"v:1": {}, "v:2": {}}}`, `metadata: [1, 2]`, `metadata: [2, 1]`, true},
		{`{"f:a": {"v:1": {}, "v:2": {}}}`, `a: [1, 2]`, ``, true},
		{`{"f:a": {"v:1": {}}}`, `a: [1, 2]`, ``, false},
		{`{"f:a": {` + tcp + `, ` + udp + `}}`, `a: [{port: 53, protocol: UDP}, {port: 53}]`, ``, true},
		{`{"f:a": {` + udp + `}}`, `a: [{port: 53, protocol: UDP}, {port: 53}]`, ``, false},
		{`{"f:a": {` + tcp + `}}`, `a: [{port: 53, name: dns}]`, ``, false},
	} {
		j := judge{comparesAtomic: c.stored != ""}
		if got := j.object(nil, owners{applied: shareIn(t, c.set)}, fromYAML(t, c.wanted), fromYAML(t, c.stored)); got != c.owns {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnEmptyValueIsLostOnlyIfItIsReplacedWholeOrRemoved(t *testing.T) {
	pod := mergepatch.SchemaOf(reflect.TypeFor[corev1.PodSpec]())
	for _, c := range []struct {
		wanted, stored, other string
		isCurrent             bool
	}{
		{`tolerations: []`, `{}`, ``, true},
		{`tolerations: []`, `tolerations: [{key: a}]`, `{"f:tolerations": {}}`, false},
		{`volumes: []`, `volumes: [{name: a}]`, `{"f:volumes": {.: {}, 'k:{"name":"a"}': {}}}`, true},
		{`overhead: {}`, `overhead: {cpu: 1}`, `{"f:overhead": {.: {}, "f:cpu": {}}}`, true},
		{`securityContext: {}`, `{}`, ``, false},
	} {
		o := owners{applied: shareIn(t, `{}`), updaters: []share{shareIn(t, c.other)}}
		if got := (judge{}).object(pod, o, fromYAML(t, c.wanted), fromYAML(t, c.stored)); got != c.isCurrent {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestTheRecordHasKeysAndNoValues(t *testing.T) {
	wanted := fromYAML(t, `containers: [{name: a, args: [secret], env: [{name: B, value: secret}], ports: [{containerPort: 80}]}]`)
	const want = `{"f:containers":{"k:{\"name\":\"a\"}":{".":{},"f:args":{},"f:env":{"k:{\"name\":\"B\"}":{".":{},"f:name":{},"f:value":{}}},"f:name":{},` +
		`"f:ports":{"k:{\"containerPort\":80,\"protocol\":\"TCP\"}":{".":{},"f:containerPort":{}}}}}}`
	if got := encodeRecord(pathsIn(mergepatch.SchemaOf(reflect.TypeFor[corev1.PodSpec]()), owners{}, wanted)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestARecordedFieldGoesUnlessAnotherManagerHasAppliedIt(t *testing.T) {
	const (
		stored = `{image: a, workingDir: a, readinessProbe: {exec: {}, periodSeconds: 10}, resources: {limits: {cpu: 1, memory: 1}}}`
		record = `{"f:workingDir": {}, "f:readinessProbe": {"f:exec": {}}, "f:resources": {"f:limits": {"f:cpu": {}}}}`
		all    = `{"f:image": {}, "f:workingDir": {}, "f:readinessProbe": {"f:exec": {}, "f:periodSeconds": {}}, "f:resources": {"f:limits": {"f:cpu": {}, "f:memory": {}}}}`
	)
	for want, o := range map[string]owners{
		`{image: a, resources: {limits: {memory: 1}}}`:                                      {updaters: []share{shareIn(t, all)}},
		`{image: a, resources: {limits: {memory: 1}}} # with no managedFields`:              {},
		`{image: a, resources: {limits: {memory: 1}}, readinessProbe: {periodSeconds: 10}}`: {updaters: []share{shareIn(t, `{"f:readinessProbe": {"f:periodSeconds": {}}}`)}},
		stored: {appliers: []share{shareIn(t, all)}},
	} {
		o.recorded = shareIn(t, record)
		got := overlay{schema: mergepatch.SchemaOf(reflect.TypeFor[corev1.Container]()), stored: fromYAML(t, stored), owners: o}.result(nil)
		if !mergepatch.Equal(got, fromYAML(t, want)) {
			t.Errorf("got %s, want %s", mergepatch.Canonical(got), want)
		}
	}
}

func TestTheDefaultPullPolicyFollowsTheTag(t *testing.T) {
	for image, want := range map[string]string{
		"a": "Always", "a:latest": "Always", "host:5000/a": "Always", "a:1": "IfNotPresent", "a@sha256:0": "IfNotPresent", "a:latest@sha256:0": "Always",
	} {
		if got := pullPolicyFor(image); got != want {
			t.Errorf("%s: got %s", image, got)
		}
	}
}

func TestAMemoryForgetsOnlyWhatHasOutgrownTheCache(t *testing.T) {
	var m memory
	name := func(n int) types.NamespacedName { return types.NamespacedName{Name: fmt.Sprint(n)} }
	const names = 5 * minGeneration
	for _, cached := range []int{names, 0} {
		m.newer, m.older, m.limit = nil, nil, 0
		for n := range names {
			m.set(name(n), verdict{request: request{want: 1}}, func() int { return cached })
		}
		if first, last := m.get(name(0)).want == 1, m.get(name(names-minGeneration)).want == 1; first != (cached > 0) || !last {
			t.Errorf("with %d children, it has the first name: %v, and a late one: %v", cached, first, last)
		}
	}
}

func TestOverlaySuspectsOnlyWhatIsAtARefusedPlace(t *testing.T) {
	service, pod := mergepatch.SchemaOf(reflect.TypeFor[corev1.Service]()), mergepatch.SchemaOf(reflect.TypeFor[corev1.Pod]())
	for _, c := range []struct {
		schema                            *mergepatch.Schema
		stored, wanted, refused, suspects string
	}{
		{
			service, `spec: {ports: [{name: a, port: 81}, {name: b, port: 9}]}`, `spec: {ports: [{name: a, port: 80}]}`,
			"spec.ports[2].name", "[.spec.ports[0]] []",
		},
		{
			pod, `spec: {nodeName: a, volumes: [{name: a, nfs: {}}, {name: b, nfs: {}}]}`, `spec: {volumes: [{name: a, emptyDir: {}}]}`,
			"spec.volumes[0].emptyDir", "[] [.spec.volumes[0].nfs]",
		},
		{service, `spec: {clusterIP: ip, theirs: 1}`, `spec: {type: a}`, "spec.theirs", "[.spec.theirs] []"},
		{service, `spec: {clusterIP: ip, type: b}`, `spec: {type: a}`, "spec.type", "[] []"},
		{nil, `a: {spec: {b: 1, c: 1}}`, `a: {spec: {d: 1}}`, "a.spec.b", "[.a.spec.b] []"},
		{pod, `spec: {containers: [{name: a, tty: true}]}`, `spec: {containers: [{name: a}]}`, "spec.containers[0].image", "[] []"},
		{pod, `metadata: {labels: {a: b}}`, `metadata: {labels: {c: d}}`, "metadata.labels", "[] []"},
	} {
		named, all := overlay{schema: c.schema, stored: fromYAML(t, c.stored), wanted: fromYAML(t, c.wanted)}.suspects([]string{c.refused})
		if got := fmt.Sprint(named, all[len(named):]); got != c.suspects {
			t.Errorf("%s: got %s, want %s", c.refused, got, c.suspects)
		}
	}
}

func TestOverlayMergesAsAnApplyDoes(t *testing.T) {
	const one, two = `'k:{"id":1}': {.: {}, "f:id": {}}`, `'k:{"id":2}': {.: {}, "f:id": {}}`
	for _, c := range []struct{ stored, applier, other, wanted, want string }{
		{`{a: 1, b: 1, c: 1, d: 1}`, `{"f:a": {}, "f:b": {}}`, `{"f:b": {}, "f:c": {}}`, `e: 1`, `{b: 1, c: 1, d: 1, e: 1}`},
		{`a: {b: 1, c: 1}`, `{"f:a": {.: {}, "f:b": {}}}`, `{"f:a": {"f:c": {}}}`, `{}`, `a: {c: 1}`},
		{`a: {b: 1, c: 1}`, `{}`, `{"f:a": {}}`, `a: {b: 2}`, `a: {b: 2}`},
		{`a: [{name: b}]`, `{}`, `{"f:a": {}}`, `a: [{name: c}]`, `a: [{name: c}]`},
		{`a: [b, c]`, `{"f:a": {'v:"b"': {}}}`, `{"f:a": {'v:"c"': {}}}`, `a: [d]`, `a: [c, d]`},
		{`a: [{id: 1}, {id: 2, b: 1}]`, `{"f:a": {` + two + `}}`, `{"f:a": {` + one + `}}`, `a: [{id: 2}]`, `a: [{id: 1}, {id: 2, b: 1}]`},
		{`a: [{id: 1}, {id: 2}]`, `{"f:a": {` + one + `, ` + two + `}}`, `{"f:a": {` + one + `}}`, `{}`, `a: [{id: 1}]`},
		{`a: [{id: 1, b: 1}]`, `{"f:a": {` + one + `}}`, `{"f:a": {'k:{"id":1}': {"f:b": {}}}}`, `a: [{id: 2}]`, `a: [{id: 2}]`},
		{`a: [{id: 1, b: 1}]`, `{}`, `{"f:a": {'k:{"b":1,"id":1}': {.: {}, "f:b": {}, "f:id": {}}}}`, `a: [{id: 1, c: 1}]`, `a: [{id: 1, b: 1, c: 1}]`},
	} {
		o := owners{applied: shareIn(t, c.applier), updaters: []share{shareIn(t, c.other)}}
		got := overlay{stored: fromYAML(t, c.stored), wanted: fromYAML(t, c.wanted), owners: o}.applied()
		if mergepatch.Canonical(got) != mergepatch.Canonical(fromYAML(t, c.want)) {
			t.Errorf("%+v: got %s", c, mergepatch.Canonical(got))
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, size := range []int{100, 1000} {
		set, items := mergepatch.Document{}, []any{}
		for i := range size {
			set[fmt.Sprintf(`k:{"name":"%d"}`, i)] = mergepatch.Document{".": mergepatch.Document{}, "f:name": mergepatch.Document{}}
			items = append(items, mergepatch.Document{"name": fmt.Sprint(i)})
		}
		b.Run(fmt.Sprint("items=", size), func(b *testing.B) {
			data, wanted := []byte(mergepatch.Canonical(mergepatch.Document{"f:env": set})), mergepatch.Document{"env": items}
			for b.Loop() {
				if !(judge{}).object(nil, owners{applied: parseShare(data)}, wanted, wanted) {
					b.Fatal("it is not owned")
				}
			}
		})
	}
}
