package children

import (
	"fmt"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
	set.Spec.Template.Spec = corev1.PodSpec{
		Containers:   []corev1.Container{{Args: []string{""}, Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{}}}},
		Volumes:      []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}}},
		NodeSelector: map[string]string{"a": ""},
	}

	for want, v := range map[string]any{
		`spec: {size: 0, names: [], required: {max: 0}}`: new(custom),
		`spec: {size: 0, names: [], required: {max: 0}, optional: {max: 0, min: 1}, "off": false, empty: [], byNumber: {7: {max: 0}}, port: {name: a, port: 0}}`: &full,
		`spec: {replicas: 0, volumeClaimTemplates: [{}], template: {spec: {containers: [{args: [""]}], volumes: [{emptyDir: {}}], nodeSelector: {a: ""}}}}`:      set,
		`spec: {ports: [{port: 80}]}`: &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
		`roleRef: {name: a}`:          &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Name: "a"}},
		`data: {a: ""}`:               &corev1.Secret{Data: map[string][]byte{"a": nil}},
	} {
		_, isCustom := v.(*custom)
		got, err := EncodeWanted(v, !isCustom)
		if err != nil || !mergepatch.Equal(got, fromYAML(t, want)) {
			t.Errorf("\n got %s, %v\nwant %s", mergepatch.Canonical(got), err, want)
		}
	}
}

func TestOwnsSeesEachLossOfAField(t *testing.T) {
	const tcp, udp = `'k:{"port":53,"protocol":"TCP"}': {.: {}, "f:port": {}}`, `'k:{"port":53,"protocol":"UDP"}': {.: {}, "f:port": {}, "f:protocol": {}}`
	for _, c := range []struct {
		set, wanted, stored string
		owns                bool
	}{
		{`{"f:a": {"f:b": {}}}`, `a: {b: 1}`, ``, true},
		{`{"f:a": {"f:b": {}}}`, `a: {b: 1, c: 1}`, ``, false},
		{`{"f:a": {"f:b": {}, "f:c": {}}}`, `a: {b: 1}`, ``, false},
		{`{"f:b": {}}`, `{a: {}, b: 1}`, ``, false},
		{`{"f:a": {}}`, `a: {b: [{c: 1}]}`, `a: {b: [{c: 1, default: 1}]}`, true},
		{`{"f:a": {}}`, `a: {b: 1}`, `a: {b: 2}`, false},
		{`{"f:a": {}}`, `a: {b: 1}`, `a: {}`, false},
		{`{"f:b": {}}`, `{a: [], b: 1}`, `{b: 1}`, true},
		{`{"f:b": {}}`, `{a: [], b: 1}`, `{a: [1], b: 1}`, false},
		{`{"f:a": {"v:1": {}, "v:2": {}}}`, `a: [1, 2]`, ``, true},
		{`{"f:a": {"v:1": {}}}`, `a: [1, 2]`, ``, false},
		{`{"f:a": {` + tcp + `, ` + udp + `}}`, `a: [{port: 53, protocol: UDP}, {port: 53}]`, ``, true},
		{`{"f:a": {` + udp + `}}`, `a: [{port: 53, protocol: UDP}, {port: 53}]`, ``, false},
		{`{"f:a": {` + tcp + `}}`, `a: [{port: 53, name: dns}]`, ``, false},
	} {
		if got := Owns(fromYAML(t, c.set), fromYAML(t, c.wanted), fromYAML(t, c.stored)); got != c.owns {
			t.Errorf("%+v: got %v", c, got)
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
		named, all := Overlay{Schema: c.schema, Stored: fromYAML(t, c.stored), Wanted: fromYAML(t, c.wanted), Refused: []string{c.refused}}.Suspects()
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
		{`a: [{id: 1, b: 1}]`, `{}`, `{"f:a": {'k:{"b":1,"id":1}': {.: {}}}}`, `a: [{id: 1, c: 1}]`, `a: [{id: 1, b: 1, c: 1}]`},
	} {
		owners := Owners{Applier: fromYAML(t, c.applier), Others: []mergepatch.Document{fromYAML(t, c.other)}}
		got := Overlay{Stored: fromYAML(t, c.stored), Wanted: fromYAML(t, c.wanted), Owners: owners}.Result(nil)
		if mergepatch.Canonical(got) != mergepatch.Canonical(fromYAML(t, c.want)) {
			t.Errorf("%+v: got %s", c, mergepatch.Canonical(got))
		}
	}
}

func BenchmarkOwns(b *testing.B) {
	for _, size := range []int{100, 1000} {
		set, items := mergepatch.Document{}, []any{}
		for i := range size {
			set[fmt.Sprintf(`k:{"name":"%d"}`, i)] = mergepatch.Document{".": mergepatch.Document{}, "f:name": mergepatch.Document{}}
			items = append(items, mergepatch.Document{"name": fmt.Sprint(i)})
		}
		b.Run(fmt.Sprint("items=", size), func(b *testing.B) {
			for b.Loop() {
				if !Owns(mergepatch.Document{"f:env": set}, mergepatch.Document{"env": items}, nil) {
					b.Fatal("it is not owned")
				}
			}
		})
	}
}
