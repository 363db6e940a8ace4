package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// This file keeps objects' contents out of errors, which end up in logs and on pages.

const (
	quoted      = `"(?:[^"\\]|\\.)*"`
	strictField = `(?:unknown|duplicate) field ` + quoted
)

var (
	// A server that refuses a patch quotes the whole patched object in this way.
	quotedPatch = regexp.MustCompile(`Invalid value: ` + quoted)

	// strictReport ends a message about fields that the server does not know.
	strictReport = regexp.MustCompile(`strict decoding error: (` + strictField + `(?:, ` + strictField + `)*)$`)
	unknownField = regexp.MustCompile(`unknown field (` + quoted + `)`)

	// These messages about a Secret hold nothing but names. Any other may quote it, as an
	// admission webhook's can.
	harmless = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`(?:secrets|namespaces) "[\w.-]*" (?:not found|already exists)`,
		`secrets(?: "[\w.-]*")? is forbidden: User "[^"]*" cannot \w+ resource "secrets" in API group "" (?:in the namespace "[\w-]*"|at the cluster scope)`,
		`Operation cannot be fulfilled on (?:secrets|Secret) "[\w.-]*": (?:` +
			`the object has been modified; please apply your changes to the latest version and try again|` +
			`the (?:UID|ResourceVersion) in the precondition \([\w-]*\) does not match the \w+ in record \([\w-]*\)[A-Za-z. ]*|` +
			`Precondition failed: UID in precondition: [\w-]*, UID in object meta: [\w-]*)`,
	}, "|") + `)$`)
)

// standardReasons are those that say nothing of an object. A webhook may give any text as its reason.
var standardReasons = []metav1.StatusReason{
	metav1.StatusReasonUnauthorized, metav1.StatusReasonForbidden, metav1.StatusReasonNotFound, metav1.StatusReasonAlreadyExists,
	metav1.StatusReasonConflict, metav1.StatusReasonGone, metav1.StatusReasonInvalid, metav1.StatusReasonServerTimeout,
	metav1.StatusReasonStoreReadError, metav1.StatusReasonTimeout, metav1.StatusReasonTooManyRequests, metav1.StatusReasonBadRequest,
	metav1.StatusReasonMethodNotAllowed, metav1.StatusReasonNotAcceptable, metav1.StatusReasonRequestEntityTooLarge,
	metav1.StatusReasonUnsupportedMediaType, metav1.StatusReasonInternalError, metav1.StatusReasonExpired, metav1.StatusReasonServiceUnavailable,
}

// redact returns the server's refusal of a request without the contents that it may quote.
func (r Request) redact(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return err
	}
	status := *refusal.ErrStatus.DeepCopy()
	var causes []metav1.StatusCause
	if status.Details != nil {
		causes = status.Details.Causes
	}
	if r.Resource.IsSecrets() {
		if !slices.Contains(standardReasons, status.Reason) {
			status.Reason = metav1.StatusReasonUnknown // The predicates of apierrors then go by the code.
		}
		if !harmless.MatchString(status.Message) {
			status.Message = summary(status, causes)
		}
		for i := range causes {
			causes[i].Message = ""
		}
		return &apierrors.StatusError{ErrStatus: status}
	}
	for i, cause := range causes {
		if cause.Field == "patch" {
			causes[i].Message = quotedPatch.ReplaceAllLiteralString(cause.Message, "Invalid value")
			status.Message = strings.Replace(status.Message, cause.Message, causes[i].Message, 1)
		}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// RedactResponse is for the response to another client's write. If that was of a Secret, it drops
// the warnings, and replaces a refusal with one that quotes nothing.
func (r Route) RedactResponse(resp *http.Response) {
	request := Request{Resource: &Resource{Target: r.Target}}
	if !request.Resource.IsSecrets() {
		return
	}
	resp.Header.Del("Warning")
	reply, err := Peek(resp)
	if err == nil || errors.Is(err, ErrUnreadable) {
		return
	}
	refusal := &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: int32(resp.StatusCode)}}
	if reply.Kind == "Status" {
		_ = reply.Decode(&refusal.ErrStatus) // If it is malformed, the code is all that is known.
	}
	refusal, _ = errors.AsType[*apierrors.StatusError](request.redact(refusal))
	refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
	body, _ := json.Marshal(refusal.ErrStatus) // A Status always encodes.
	resp.Body.Close()
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	resp.Header.Del("Content-Length")
	resp.Header.Del("Content-Encoding")
	resp.Header.Set("Content-Type", runtime.ContentTypeJSON)
}

// summary words a Status by its code, its reason and its fields' paths.
func summary(status metav1.Status, causes []metav1.StatusCause) string {
	reason := string(status.Reason)
	if reason == "" {
		reason = http.StatusText(int(status.Code))
	}
	parts := []string{fmt.Sprintf("the server answered %d %s, in words that are withheld because they may quote the Secret", status.Code, reason)}
	for _, cause := range causes {
		if cause.Field != "" {
			parts = append(parts, fmt.Sprintf("%s: %s", cause.Field, cause.Type))
		}
	}
	if report := strictReport.FindString(status.Message); report != "" {
		parts = append(parts, report)
	}
	return strings.Join(parts, "; ")
}

// UnknownFields returns the paths of the fields that strict validation has refused, if the
// request was refused for nothing else.
func UnknownFields(err error) (paths []string) {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return nil
	}
	report := strictReport.FindString(refusal.ErrStatus.Message)
	if strings.Contains(report, `duplicate field "`) {
		return nil
	}
	for _, match := range unknownField.FindAllStringSubmatch(report, -1) {
		path, _ := strconv.Unquote(match[1]) // One that is misread matches no field.
		paths = append(paths, path)
	}
	return paths
}
