package apiserver

import (
	"net/http"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
)

const (
	accountPrefix  = "system:serviceaccount:"
	tokenSeparator = "#" // The rest of a token after this separator is ignored.
	adminGroup     = "system:masters"
)

// A user is who makes a request.
type user struct {
	name   string
	groups []string
}

var admin = user{name: "system:admin", groups: []string{adminGroup}}

// isAdmin reports whether the user may do anything, whatever RBAC says.
func (u user) isAdmin() bool { return slices.Contains(u.groups, adminGroup) }

// accountName returns a service account's user name, which is also its token.
func accountName(namespace, account string) string {
	return accountPrefix + namespace + ":" + account
}

// splitAccountName reports false if the user is not a service account.
func splitAccountName(user string) (namespace, account string, ok bool) {
	rest, ok := strings.CutPrefix(user, accountPrefix)
	namespace, account, _ = strings.Cut(rest, ":")
	return namespace, account, ok
}

// newUser adds the groups that a real server adds.
func newUser(name string, groups []string) user {
	if namespace, _, isAccount := splitAccountName(name); isAccount && len(groups) == 0 {
		groups = []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace}
	}
	return user{name: name, groups: append(slices.Clip(groups), "system:authenticated")}
}

// ConfigAs is Config for a service account, whose requests are subject to RBAC.
func (s *Server) ConfigAs(namespace, account string) *rest.Config {
	cfg := s.Config()
	cfg.BearerToken = accountName(namespace, account)
	return cfg
}

// authorize notes who makes a request, and returns a 403 unless that user has the right. The user is the
// service account whose token the request has, or else the administrator. If the request impersonates
// another user, that user counts instead.
func (s *Server) authorize(req *request, header http.Header) (err error) {
	caller := admin
	token, _, _ := strings.Cut(strings.TrimPrefix(header.Get("Authorization"), "Bearer "), tokenSeparator)
	if strings.HasPrefix(token, accountPrefix) {
		caller = newUser(token, nil)
	}
	name, groups := header.Get(authenticationv1.ImpersonateUserHeader), header.Values(authenticationv1.ImpersonateGroupHeader)
	req.user = caller
	if name != "" {
		req.user = newUser(name, groups)
	}
	if caller.isAdmin() && req.user.isAdmin() {
		return nil
	}
	if req.policy, err = s.backend.policy(); err != nil {
		return err
	}
	for _, a := range impersonation(name, groups) {
		if err := req.policy.check(caller, a); err != nil {
			return err
		}
	}
	if req.verb == verbDiscovery {
		return nil
	}
	return req.policy.check(req.user, req.action())
}

// impersonation returns the rights that it takes to act as a user, or none for "".
func impersonation(name string, groups []string) (needs []action) {
	const verb = "impersonate"
	if namespace, account, isAccount := splitAccountName(name); isAccount {
		needs = append(needs, action{verb: verb, resource: serviceAccounts.Resource, namespace: namespace, name: account})
	} else if name != "" {
		needs = append(needs, action{verb: verb, resource: "users", name: name})
	}
	for _, group := range groups {
		needs = append(needs, action{verb: verb, resource: "groups", name: group})
	}
	return needs
}
