package examples

import (
	"testing"

	"github.com/reconq/reconq/internal/e2e/harness"
)

// newGatewayTenant starts a server that has the Gateway's CRD, the namespace shop, and addresses for many Services.
func newGatewayTenant(t *testing.T) tenant {
	u := newTenant(t, harness.Start(t, harness.Streaming, "service-cluster-ip-range=10.0.0.0/16"), "shop")
	u.kubectl("apply", "-f", harness.Path(t, "examples", "gatewaydeployer", "crd.yaml"))
	u.await("crds", `{.items[*].status.conditions[?(@.type=="Established")].status}`, "True")
	return u
}

func TestGatewaydeployerDeploysRepairsPrunesAndTearsDown(t *testing.T) {
	t.Parallel()
	const (
		children = "serviceaccounts,deployments,services"
		owned    = "{.items[?(@.metadata.ownerReferences)].kind}"
		status   = "{.status.observedGeneration}{range .status.conditions[*]} {.type}={.status}{end}"
		image    = "{.spec.template.spec.containers[*].image}"
		ports    = "{.spec.type} {.spec.ports[*].port}"
	)
	u := newGatewayTenant(t)
	operator := u.s.RunExample(t, "gatewaydeployer", "-leader-elect")

	u.kubectl("create", "service", "clusterip", "edge", "--tcp=22")
	u.apply(`{apiVersion: reconq.example.com/v1alpha1, kind: Gateway, metadata: {name: edge},
  spec: {image: "proxy:1", replicas: 2, ports: [80, 443], serviceType: NodePort}}`)
	u.await("gateway/edge", status, "1 Applied=False Ready=False")
	u.await("service/edge", ports, "ClusterIP 22")
	u.kubectl("delete", "service", "edge", "--wait=false")
	u.await("gateway/edge", status, "1 Applied=True Ready=False")
	u.await(children, owned, "ServiceAccount Deployment Service")

	// The server's defaults must not make each apply a change.
	u.setStatus("deployment/edge", "{observedGeneration: 1, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}")
	u.kubectl("wait", "--for=condition=Ready", "gateway/edge")
	u.await("gateway/edge", status, "1 Applied=True Ready=True")

	const addresses = `{.spec.clusterIP} {.spec.ports[?(@.name=="tcp-443")].nodePort}`
	before := u.get("service/edge", addresses)
	u.kubectl("patch", "service/edge", "--type=json", "--patch", `[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]`)
	u.await("service/edge", ports, "NodePort 80 443")
	u.await("service/edge", addresses, before)
	u.kubectl("set", "image", "deployment/edge", "proxy=rogue")
	u.await("deployment/edge", image, "proxy:1")

	u.patch("gateway/edge", `spec: {ports: [443], serviceType: null}`)
	u.await("service/edge", ports, "ClusterIP 443")
	u.patch("gateway/edge", `spec: {ports: null, serviceAccountName: default}`)
	u.await(children, owned, "Deployment")
	u.patch("gateway/edge", `spec: {ports: [80], serviceAccountName: null, image: "proxy:2"}`)
	u.await(children, owned, "ServiceAccount Deployment Service")
	u.await("deployment/edge", image+" {.spec.template.spec.serviceAccountName}", "proxy:2 edge")
	u.await("gateway/edge", status, "4 Applied=True Ready=False")

	// There is no garbage collector here: what goes, the operator has deleted.
	u.patch("service/edge", `metadata: {finalizers: [example.com/load-balancer]}`)
	u.kubectl("delete", "gateway", "edge", "--wait=false")
	u.await("services", "{.items[?(@.metadata.deletionTimestamp)].metadata.name}", "edge")
	u.await(children, owned, "ServiceAccount Deployment Service")
	u.patch("service/edge", `metadata: {finalizers: null}`)
	u.await("gateways", "{.items[*].metadata.name}", "")
	u.await(children, owned, "")
	stopWithinRights(t, operator)
}
