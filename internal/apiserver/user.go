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
	tokenSeparator = "#" // what follows it in a token is ignored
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

// authenticate returns the service account whose token a request has, or else the
// administrator. If that user may impersonate another, and asks to, it returns the other.
func (s *Server) authenticate(header http.Header) (user, error) {
	caller := admin
	token, _, _ := strings.Cut(strings.TrimPrefix(header.Get("Authorization"), "Bearer "), tokenSeparator)
	if strings.HasPrefix(token, accountPrefix) {
		caller = newUser(token, nil)
	}
	name, groups := header.Get(authenticationv1.ImpersonateUserHeader), header.Values(authenticationv1.ImpersonateGroupHeader)
	if name == "" {
		return caller, nil
	}
	needs := []action{{verb: "impersonate", resource: "users", name: name}}
	if namespace, account, isAccount := splitAccountName(name); isAccount {
		needs[0] = action{verb: "impersonate", resource: serviceAccounts.Resource, namespace: namespace, name: account}
	}
	for _, group := range groups {
		needs = append(needs, action{verb: "impersonate", resource: "groups", name: group})
	}
	return newUser(name, groups), s.authorize(caller, needs...)
}

// authorize returns a 403 unless the user may do all the actions.
func (s *Server) authorize(u user, actions ...action) error {
	if u.isAdmin() {
		return nil
	}
	p, err := s.backend.policy()
	if err != nil {
		return err
	}
	for _, a := range actions {
		if err := p.check(u, a); err != nil {
			return err
		}
	}
	return nil
}
