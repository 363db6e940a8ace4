package cache

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconq/reconq/internal/api"
)

func TestSelectorsKnowWhatCanLeaveEnterAndMatchThem(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"k": "v"}}, Spec: corev1.PodSpec{NodeName: "n"}}
	type verdict struct {
		leavable                 string
		enterable, matches, sure bool
	}
	for text, want := range map[[2]string]verdict{
		{" ", ""}:                    {"", false, true, true},
		{"k=v", ""}:                  {"LabelSelector", false, true, true},
		{"k=x", "spec.nodeName=n"}:   {"LabelSelector", false, false, true},
		{"", "metadata.name!=a"}:     {"", false, false, true},
		{"", "spec.nodeName=n"}:      {"", true, true, true},
		{"", "spec.nodeName="}:       {"FieldSelector", false, false, true},
		{"", "spec.nodeName!=other"}: {"FieldSelector", false, true, true},
		{"", "status.phase=Running"}: {"FieldSelector", false, true, false},
	} {
		s, err := parseSelectors(Spec{Target: api.Target{Kind: "Pod"}, LabelSelector: text[0], FieldSelector: text[1]})
		if err != nil {
			t.Fatal(err)
		}
		got := verdict{leavable: s.leavable, enterable: s.canBeEntered()}
		if got.matches, got.sure = s.match(pod); got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func FuzzAPrintableSelectorIsReadAsItself(f *testing.F) {
	f.Add("env", "prod,tier=db", "app", "web")
	f.Add("env", "prod", "example.com/tier", "")
	f.Add("in", "notin", "notin", "in")
	f.Fuzz(func(t *testing.T, key, value, otherKey, otherValue string) {
		s := labels.SelectorFromValidatedSet(labels.Set{key: value, otherKey: otherValue})
		if CheckPrintable(s) != nil {
			return
		}
		if read, err := labels.Parse(s.String()); err != nil || fingerprint(read) != fingerprint(s) {
			t.Errorf("%q is read as %v, with the error %v", s, read, err)
		}
	})
}
