package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconq/reconq/internal/e2e/harness"
)

const workloads = "workloads"

var customVersion = schema.GroupVersion{Group: "example.com", Version: "v1"}

// A Workload is a custom resource with a Pod's fields. It has no protobuf on the wire.
type Workload corev1.Pod

// A WorkloadList is a list of them.
type WorkloadList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Workload `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (w *Workload) DeepCopyObject() runtime.Object { return (*Workload)((*corev1.Pod)(w).DeepCopy()) }

// DeepCopyObject implements runtime.Object.
func (l *WorkloadList) DeepCopyObject() runtime.Object {
	c := &WorkloadList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *l.Items[i].DeepCopyObject().(*Workload))
	}
	return c
}

func customScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	s.AddKnownTypes(customVersion, new(Workload), new(WorkloadList))
	metav1.AddToGroupVersion(s, customVersion)
	return s
}

// customType measures what a custom object costs to hold and to read.
func customType(m *podMaker) {
	count := scaled(5000)
	list := &WorkloadList{ListMeta: metav1.ListMeta{ResourceVersion: "1"}}
	list.SetGroupVersionKind(customVersion.WithKind("WorkloadList"))
	for n := range count {
		w := (*Workload)(m.pod(uniform, n))
		w.SetGroupVersionKind(customVersion.WithKind("Workload"))
		list.Items = append(list.Items, *w)
	}
	server := httptest.NewServer(serveWorkloads(list))
	defer server.Close()
	keys := sample(count, func(n int) types.NamespacedName {
		return types.NamespacedName{Namespace: list.Items[n].Namespace, Name: list.Items[n].Name}
	})

	t := newTable(whole(count)+" custom objects with a Pod's fields", plain, compact, manager, managerStripped)
	t.measure(*rounds, func(c contender, record func(string, float64)) {
		p := launch(job{contender: c, Host: server.URL, Resource: workloads})
		defer p.stop()
		p.await(Counts{Runs: count})
		record(heapRow, p.settle().Settled/float64(count))
		record(getRow, call[float64](p, "TimeReads", keys)/us)
	})
	t.print()
}

// serveWorkloads serves discovery, one list, and watches with no events.
func serveWorkloads(list *WorkloadList) http.Handler {
	version := metav1.GroupVersionForDiscovery{GroupVersion: customVersion.String(), Version: customVersion.Version}
	answers := map[string][]byte{
		"/api":  must(json.Marshal(metav1.APIVersions{})),
		"/apis": must(json.Marshal(metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: customVersion.Group, Versions: []metav1.GroupVersionForDiscovery{version}}}})),
		"/apis/example.com/v1": must(json.Marshal(metav1.APIResourceList{GroupVersion: version.GroupVersion, APIResources: []metav1.APIResource{
			{Name: workloads, Kind: "Workload", Namespaced: true},
		}})),
		"/apis/example.com/v1/" + workloads: must(json.Marshal(list)),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		switch {
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusUnprocessableEntity)
		case harness.IsWatch(r):
			check(http.NewResponseController(w).Flush())
			<-r.Context().Done()
		default:
			must(w.Write(answers[r.URL.Path]))
		}
	})
}
