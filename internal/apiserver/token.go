package apiserver

import (
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The seconds for which a token can be asked for, as on a real server.
const (
	shortestToken = 10 * 60
	defaultToken  = 60 * 60
	longestToken  = 1 << 32
)

// issueToken answers a TokenRequest. The token is the account's user name and a
// random suffix. It works as a client's bearer token, and never expires.
func issueToken(req *request, account *object) (*object, error) {
	t := as[authenticationv1.TokenRequest](req.body)
	if t.Name != "" && t.Name != req.name {
		return nil, invalid(req.content(), req.name, field.Invalid(metadataPath.Child("name"), t.Name, "must match the service account name if specified"))
	}
	if t.UID != "" && t.UID != account.GetUID() {
		return nil, conflict(req.res, req.name, "the UID in the token request (%s) does not match the UID of the service account (%s)", t.UID, account.GetUID())
	}
	if t.Spec.ExpirationSeconds == nil {
		t.Spec.ExpirationSeconds = new(int64(defaultToken))
	}
	seconds := *t.Spec.ExpirationSeconds
	if seconds < shortestToken || seconds > longestToken {
		return nil, invalid(req.content(), req.name,
			field.Invalid(field.NewPath("spec", "expirationSeconds"), seconds, "may not specify a duration less than 10 minutes or larger than 2^32 seconds"))
	}
	if len(t.Spec.Audiences) == 0 {
		t.Spec.Audiences = []string{"https://kubernetes.default.svc"}
	}
	t.Namespace, t.Name, t.CreationTimestamp = req.namespace, req.name, metav1.Now()
	t.Status = authenticationv1.TokenRequestStatus{
		Token:               accountName(req.namespace, req.name) + tokenSeparator + rand.String(16),
		ExpirationTimestamp: metav1.NewTime(t.CreationTimestamp.Add(time.Duration(seconds) * time.Second)),
	}
	return toObject(t, req.content().kind)
}
