package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
)

var rbacSeeds = flag.Uint64("rbac-seeds", 24, "how many random policies to compare")

const (
	rbacGroup   = "/apis/rbac.authorization.k8s.io/v1"
	rbacVersion = "apiVersion: rbac.authorization.k8s.io/v1"
)

// rbacPath returns the path of an RBAC kind's collection.
func rbacPath(kind string) string {
	if strings.HasPrefix(kind, "Cluster") {
		return rbacGroup + "/" + strings.ToLower(kind) + "s"
	}
	return rbacGroup + "/namespaces/$NS/" + strings.ToLower(kind) + "s"
}

// grant creates an RBAC object that lasts until the session's revoke.
func (s *session) grant(kind, name, fields string, args ...any) {
	s.post(rbacPath(kind), "{%s, kind: %s, metadata: {name: %s, labels: {session: $NS}}, %s}", rbacVersion, kind, name, fmt.Sprintf(fields, args...))
}

// revoke deletes the bindings that could reach another session.
func (s *session) revoke() {
	s.exchange(http.MethodDelete, rbacPath("ClusterRoleBinding")+"?labelSelector=session", "", "")
}

// asAccount returns a session of the service account "default", once the grants so
// far are in force. A real server learns of each kind of them through a watch of its own.
func (s *session) asAccount() *session {
	account := *s
	account.client, account.seen = must(rest.HTTPClientFor(s.configAs(s.namespace, "default"))), nil
	for _, kind := range []string{"Role", "ClusterRole"} {
		name := "$NS-" + strings.ToLower(kind)
		s.grant(kind, name, "rules: [{apiGroups: [''], resources: [limitranges], resourceNames: [%s], verbs: [get]}]", name)
		s.grant(kind+"Binding", name, "roleRef: {kind: %s, name: %s}, subjects: [{kind: ServiceAccount, namespace: $NS, name: default}]", kind, name)
		account.await("/api/v1/namespaces/$NS/limitranges/"+name, http.StatusNotFound)
	}
	return &account
}

// try notes the code of a dry run, and the text of a 403 as far as its order is fixed.
func (s *session) try(account *session, method, path, contentType, body string) {
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	resp := account.send(method, path+separator+"dryRun=All", contentType, body)
	defer resp.Body.Close()
	var message string
	if resp.StatusCode == http.StatusForbidden {
		message, _ = decodeBody(resp).Object["message"].(string)
		message, _, _ = strings.Cut(message, "\n")
		message, _, _ = strings.Cut(message, ": RBAC: [")
	}
	s.seen = append(s.seen, fmt.Sprintf("%s %s %s\n%d\n%s", method, path, body, resp.StatusCode, message))
}

// A chooser makes a seed's random choices.
type chooser struct{ *rand.Rand }

func (c chooser) one(choices ...string) string { return choices[c.IntN(len(choices))] }

func (c chooser) some(choices ...string) string {
	picked := make([]string, 1+c.IntN(3))
	for i := range picked {
		picked[i] = fmt.Sprintf("%q", c.one(choices...))
	}
	return "[" + strings.Join(picked, ", ") + "]"
}

func (c chooser) rule() string {
	return fmt.Sprintf("{apiGroups: %s, resources: %s, verbs: %s, resourceNames: %s}",
		c.some("", "", "apps", "example.com", "rbac.authorization.k8s.io", "*"),
		c.some("configmaps", "deployments", "deployments/scale", "widgets", "widgets/*", "*/status", "namespaces", "roles", "clusterroles", "rolebindings", "*"),
		c.some("get", "list", "watch", "create", "create", "update", "patch", "patch", "delete", "deletecollection", "bind", "escalate", "*"),
		c.one("[]", "[]", "[]", "[a]", "[b, $NS, $NS-0]"))
}

func (c chooser) roleRef(kinds ...string) string {
	return fmt.Sprintf("roleRef: {kind: %s, name: $NS-%d}", c.one(kinds...), c.IntN(4)) // the last does not exist
}

// randomRights grants random roles, and then makes random requests.
func randomRights(s *session, seed uint64) {
	c := chooser{rand.New(rand.NewPCG(seed, 1))}
	s.only = []string{"kind"}
	subject := func() string {
		return c.one("{kind: ServiceAccount, namespace: $NS, name: default}", "{kind: ServiceAccount, namespace: other, name: default}",
			"{kind: User, name: 'system:serviceaccount:$NS:default'}", "{kind: User, name: default}", "{kind: Group, name: 'system:authenticated'}",
			"{kind: Group, name: 'system:serviceaccounts'}", "{kind: Group, name: 'system:serviceaccounts:$NS'}", "{kind: Group, name: 'system:serviceaccounts:other'}")
	}
	defer s.revoke()
	for i := range 3 {
		name := fmt.Sprint("$NS-", i)
		s.grant("Role", name, "rules: [%s, %s, %s]", c.rule(), c.rule(), c.rule())
		s.grant("ClusterRole", name, "rules: [%s, %s, %s]", c.rule(), c.rule(), c.rule())
		s.grant("RoleBinding", name, "%s, subjects: [%s]", c.roleRef("Role", "ClusterRole"), c.one(subject(), "{kind: ServiceAccount, name: default}"))
		s.grant("ClusterRoleBinding", name, "%s, subjects: [%s]", c.roleRef("ClusterRole"), subject())
	}
	targets := []struct{ path, body string }{
		{configMaps, configMapKind}, {widgets, widgetKind}, {deployments, "apiVersion: apps/v1, kind: Deployment, spec: {" + workload + "}"},
	}
	for _, r := range targets {
		s.post(r.path, "{%s, metadata: {name: a}}", r.body)
	}
	account := s.asAccount()
	for range 200 {
		r, name := targets[c.IntN(len(targets))], c.one("a", "b")
		switch c.IntN(6) {
		case 0:
			r.path, r.body = rbacPath("Role"), rbacVersion+", kind: Role, rules: ["+c.rule()+"]"
			name = c.one("b", "$NS-0")
		case 1:
			r.path, r.body = rbacPath("RoleBinding"), rbacVersion+", kind: RoleBinding, "+c.roleRef("Role", "ClusterRole")
		}
		randomRequest(s, account, c, r.path, name, fmt.Sprintf("{%s, metadata: {name: %s}}", r.body, name))
	}
}

func randomRequest(s, account *session, c chooser, path, name, body string) {
	one := path + "/" + name
	switch c.IntN(10) {
	case 0:
		s.try(account, "GET", one+c.one("", "/status", "/scale"), "", "")
	case 1:
		everywhere := strings.Replace(path, "/namespaces/$NS", "", 1)
		s.try(account, "GET", c.one(path, everywhere)+c.one("?limit=1", "?watch=true")+c.one("", "&fieldSelector=metadata.name="+name), "", "")
	case 2, 3:
		s.try(account, "POST", path, "", body)
	case 4:
		s.try(account, "PUT", one, "", body)
	case 5:
		s.try(account, "PATCH", one+c.one("", "/status", "/scale"), mergePatch, "{}")
	case 6, 7:
		s.try(account, "PATCH", one+"?fieldManager=m&force=true", applyPatch, body)
	case 8:
		s.try(account, "DELETE", c.one(one, path), "", "")
	case 9:
		s.try(account, "GET", c.one("/api/v1/namespaces", "/api/v1/namespaces/$NS", "/api/v1/nodes/a", "/apis/apps/v1/nothings", "/apis", "/apis/apps/v1", "/version"), "", "")
	}
}

// specialRights checks the rights that random roles seldom reach.
func specialRights(s *session) {
	s.only = []string{"kind"}
	defer s.revoke()
	s.grant("ClusterRole", "$NS", `rules: [{apiGroups: [rbac.authorization.k8s.io], resources: ['*'], verbs: [create, patch]},
 {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [$NS-bound], verbs: [bind]},
 {apiGroups: [certificates.k8s.io], resources: ['*/approval', '*/status'], verbs: [patch]},
 {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [example.com/*], verbs: [approve]},
 {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [example.net/a], verbs: [sign]}]`)
	s.grant("ClusterRoleBinding", "$NS", "roleRef: {kind: ClusterRole, name: $NS}, subjects: [{kind: Group, name: 'system:serviceaccounts:$NS'}]")
	s.grant("Role", "strong", "rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]")
	for _, domain := range []string{"com", "net"} {
		s.post(csrs, csr, "$NS-"+domain, "example."+domain+"/a", certificateRequest(), "")
	}
	account := s.asAccount()
	for _, role := range []string{"$NS", "$NS-bound", "cluster-admin", "missing"} {
		s.try(account, "POST", rbacPath("ClusterRoleBinding"), "", "{"+rbacVersion+", kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: "+role+"}}")
	}
	s.try(account, "POST", rbacPath("ClusterRole"), "", "{"+rbacVersion+", kind: ClusterRole, metadata: {name: a}, aggregationRule: {clusterRoleSelectors: [{}]}}")
	s.try(account, "PATCH", rbacPath("Role")+"/strong", mergePatch, "{metadata: {finalizers: [example.com/a]}}")
	s.try(account, "PATCH", rbacPath("Role")+"/strong", mergePatch, "{metadata: {labels: {k: v}}}")
	for _, domain := range []string{"com", "net"} {
		s.try(account, "PATCH", csrs+"/$NS-"+domain+"/approval", mergePatch, "{status: {conditions: [{type: Approved, status: 'True'}]}}")
		s.try(account, "PATCH", csrs+"/$NS-"+domain+"/status", mergePatch, "{status: {conditions: [{type: Failed, status: 'True'}]}}")
	}
}
