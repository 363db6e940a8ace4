package examples

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/reconq/reconq/internal/e2e/harness"
)

func TestEndpointMirrorMakesNoDuplicateBehindALaggingWatch(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Listing, "enable-admission-plugins=OwnerReferencesPermissionEnforcement")
	core := kubernetes.NewForConfigOrDie(s.Config()).CoreV1()
	setSubsets := func(subsets string) {
		t.Helper()
		if _, err := core.Endpoints("default").Patch(t.Context(), "db", types.MergePatchType, []byte(`{"subsets":`+subsets+`}`), metav1.PatchOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(want string) {
		t.Helper()
		awaitKubectl(t, s, want, "get", "endpointslices", "-l", "kubernetes.io/service-name=db", "--sort-by=.addressType",
			"-o", "jsonpath={range .items[*]}{.addressType} {.ports[*].port} {.endpoints[0].addresses[0]};{end}")
	}
	s.Kubectl(t, "create", "service", "clusterip", "db", "--tcp=80")
	if _, err := core.Endpoints("default").Create(t.Context(), &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, metav1.CreateOptions{}); err != nil { //nolint:staticcheck // It is what is mirrored.
		t.Fatal(err)
	}
	s.Kubectl(t, "patch", "service", "db", "-p", `{"spec":{"selector":null}}`)
	setSubsets(`[{"addresses":[{"ip":"192.0.2.1"}],"ports":[{"port":80}]}]`)

	proxy, err := harness.NewProxy(s.ExampleAccount(t, "endpointmirror"))
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	mirror := harness.Run(t, harness.Build(t, "endpointmirror"), "-kubeconfig", harness.Kubeconfig(t, proxy.Config()))
	expect("IPv4 80 192.0.2.1;")

	// The other watches resume after the cut, and the one on slices waits.
	held, release := context.WithCancel(t.Context())
	defer release()
	var creates, waiting atomic.Int32
	proxy.Fail(func(r *http.Request) int {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/endpointslices"):
		case harness.IsWatch(r):
			waiting.Add(1)
			<-held.Done()
		case r.Method == http.MethodPost:
			creates.Add(1)
		}
		return 0
	})
	proxy.CutWatches()
	for i := 1; i <= 3; i++ {
		setSubsets(fmt.Sprintf(`[{"addresses":[{"ip":"192.0.2.1"},{"ip":"2001:db8::%d"}],"ports":[{"port":8%d}]}]`, i, i))
		expect(fmt.Sprintf("IPv4 8%d 192.0.2.1;IPv6 8%d 2001:db8::%d;", i, i, i))
	}
	if creates.Load() != 1 || waiting.Load() == 0 {
		t.Errorf("it sent %d creates behind %d held watches, want 1 behind some", creates.Load(), waiting.Load())
	}
	release()

	addresses := make([]string, 1001)
	for i := range addresses {
		addresses[i] = fmt.Sprintf(`{"ip":"2001:db8::a:%d"}`, i)
	}
	setSubsets(`[{"addresses":[` + strings.Join(addresses, ",") + `],"ports":[{"port":80}]}]`)
	expect("IPv6 80 2001:db8::a:0;")
	harness.Eventually(t, "there is a warning", func() error {
		if got := s.Kubectl(t, "get", "events", "-o", "jsonpath={.items[*].reason}"); !strings.Contains(got, "TooManyAddressesToMirror") {
			return fmt.Errorf("the Events are %q", got)
		}
		return nil
	})

	s.Kubectl(t, "delete", "endpointslices", "-l", "kubernetes.io/service-name=db", "--wait=false")
	expect("IPv6 80 2001:db8::a:0;")
	s.Kubectl(t, "patch", "service", "db", "-p", `{"spec":{"selector":{"app":"db"}}}`)
	expect("")
	stopWithinRights(t, mirror)
}
