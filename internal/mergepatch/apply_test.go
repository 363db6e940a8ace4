package mergepatch

import (
	"fmt"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

func fromYAML(t testing.TB, text string) Document {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	doc, _ := Parse(data) // It is nil for null.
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
		if err != nil || !equal(got, fromYAML(t, want)) {
			t.Errorf("\n got %s, %v\nwant %s", canonical(got), err, want)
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

func TestOverlayTakesOutOnlyWhatIsInTheWay(t *testing.T) {
	service, pod := SchemaOf(reflect.TypeFor[corev1.Service]()), SchemaOf(reflect.TypeFor[corev1.Pod]())
	for _, c := range []struct {
		schema                        *Schema
		stored, wanted, refused, want string
	}{
		{
			service, `spec: {clusterIP: ip, ports: [{name: a, port: 81}, {name: b, port: 9}]}`, `spec: {ports: [{name: a, port: 80}]}`,
			"spec.ports[2].name", `spec: {clusterIP: ip, ports: [{name: a, port: 80}, {name: b, port: 9}]}`,
		},
		{
			pod, `spec: {nodeName: a, volumes: [{name: a, nfs: {}}, {name: b, nfs: {}}]}`, `spec: {volumes: [{name: a, emptyDir: {}}]}`,
			"spec.volumes[0].emptyDir", `spec: {nodeName: a, volumes: [{name: a, emptyDir: {}}, {name: b, nfs: {}}]}`,
		},
		{service, `spec: {clusterIP: ip, theirs: 1}`, `spec: {type: a}`, "spec.theirs", `spec: {clusterIP: ip, type: a}`},
		{service, `spec: {clusterIP: ip, type: b}`, `spec: {type: a}`, "spec.type", ``},
	} {
		got := c.schema.Overlay(fromYAML(t, c.stored), fromYAML(t, c.wanted), []string{c.refused})
		if canonical(got) != canonical(fromYAML(t, c.want)) {
			t.Errorf("\n got %s\nwant %s", canonical(got), c.want)
		}
	}
}

func BenchmarkOwns(b *testing.B) {
	for _, size := range []int{100, 1000} {
		set, items := Document{}, []any{}
		for i := range size {
			set[fmt.Sprintf(`k:{"name":"%d"}`, i)] = Document{".": Document{}, "f:name": Document{}}
			items = append(items, Document{"name": fmt.Sprint(i)})
		}
		b.Run(fmt.Sprint("items=", size), func(b *testing.B) {
			for b.Loop() {
				if !Owns(Document{"f:env": set}, Document{"env": items}, nil) {
					b.Fatal("it is not owned")
				}
			}
		})
	}
}
