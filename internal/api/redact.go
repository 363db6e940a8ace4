package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// This file keeps objects' contents out of errors, which end up in logs and on pages. The rest of the
// server's reasons stays word for word, because operators match on them.

const strictFieldPattern = `(unknown|duplicate) field ("(?:[^"\\]|\\.)*")`

var (
	// strictReport ends a message about fields that the server does not know.
	strictReport = regexp.MustCompile(`strict decoding error: ` + strictFieldPattern + `(?:, ` + strictFieldPattern + `)*$`)
	strictField  = regexp.MustCompile(strictFieldPattern)

	// The server's own cause begins with one of these labels. After those in the first group comes the value.
	causeLabel = regexp.MustCompile(`^(?:(Invalid value|Unsupported value|Duplicate value|Not found|Too many): |Required value|Forbidden|Too long|Too short)`)

	// valueStart matches the start of a value in JSON or in Go's syntax. A cause may leave its value out.
	valueStart = regexp.MustCompile(`^(?:["{[(&\d-]|(?:null|true|false)(?::|$)|map\[|[a-z]\w*\.[A-Z]\w*[{(])`)

	// A malformed patch is refused with no cause. valueInMessage matches the value that such a message quotes: that of
	// an apply's field of the wrong type, or a list's item that lacks its key in a strategic merge patch.
	valueInMessage = regexp.MustCompile(`(?s)(: expected [a-z ]+), got &.*|^(map): map\[.*\]( does not contain declared merge key)`)

	// invalidSecret matches what is left of the server's own 422 once its causes are taken out.
	invalidSecret = regexp.MustCompile(`^(?:Secret)? "[^"]*" is invalid: [][, ]*$`)

	// These messages about a Secret hold nothing but names and numbers. Any other may quote the Secret, as an
	// admission webhook's can.
	harmless = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`(?:secrets|namespaces) "[\w.-]*" (?:not found|already exists)`,
		`namespace [\w-]* is being terminated`,
		`secrets(?: "[\w.-]*")? is forbidden: (?:` +
			`User "[^"]*" cannot \w+ resource "secrets" in API group "" (?:in the namespace "[\w-]*"|at the cluster scope)|` +
			`unable to create new content in namespace [\w-]* because it is being terminated|` +
			`exceeded quota: [\w.-]*(?:, (?:requested|used|limited): (?:,?(?:count/)?secrets=\w+)+)+)`,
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
	return &apierrors.StatusError{ErrStatus: redacted(refusal.ErrStatus, r.Resource.IsSecrets())}
}

// redacted cuts the values out of a Status's causes, and out of its message, which repeats the causes.
func redacted(original metav1.Status, ofSecret bool) metav1.Status {
	status := *original.DeepCopy()
	causes := cmp.Or(status.Details, new(metav1.StatusDetails)).Causes
	isServers := ofSecret && isOwnValidation(status.Message, causes)
	status.Message = replaceCauses(status.Message, causes, func(c metav1.StatusCause) (string, string) { return c.Message, withoutValue(c.Message) })
	status.Message = valueInMessage.ReplaceAllString(status.Message, "$1$2$3")
	for i := range causes {
		causes[i].Message = withoutValue(causes[i].Message)
	}
	if !ofSecret {
		return status
	}

	if !slices.Contains(standardReasons, status.Reason) {
		status.Reason = metav1.StatusReasonUnknown // The predicates of apierrors then go by the code.
	}
	if !isServers && !harmless.MatchString(status.Message) {
		status.Message = summary(status, causes)
	}
	for i := range causes {
		if !isServers && !harmless.MatchString(causes[i].Message) {
			causes[i].Message = ""
		}
	}
	return status
}

// isOwnValidation reports whether a message about a Secret is made of nothing but the server's own causes.
// The server puts a webhook's or a policy's name in front of their words.
func isOwnValidation(message string, causes []metav1.StatusCause) bool {
	rest := replaceCauses(message, causes, func(c metav1.StatusCause) (string, string) { return c.Field + ": " + c.Message, "" })
	return invalidSecret.MatchString(rest) && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !causeLabel.MatchString(c.Message) })
}

// replaceCauses makes one replacement in a message for each cause. It prefers the longer causes, since one
// cause may begin with another.
func replaceCauses(message string, causes []metav1.StatusCause, pair func(metav1.StatusCause) (old, replacement string)) string {
	var pairs []string
	for _, c := range slices.SortedFunc(slices.Values(causes), func(a, b metav1.StatusCause) int { return len(b.Message) - len(a.Message) }) {
		if old, replacement := pair(c); c.Message != "" {
			pairs = append(pairs, old, replacement)
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// withoutValue returns the first line of a cause, less the value that the cause quotes. The later lines of a
// refused Pod's cause are a diff.
func withoutValue(cause string) string {
	if label := causeLabel.FindStringSubmatch(cause); label != nil && label[1] != "" && valueStart.MatchString(cause[len(label[0]):]) {
		value, reason := splitAfterValue(cause[len(label[0]):])
		if strings.HasPrefix(value, `"`) && value != `""` { // A parser's error or a CRD's check of a format quotes the value again.
			reason = strings.ReplaceAll(strings.TrimSuffix(reason, ": "+value), value, `"..."`)
		}
		cause = label[1] + reason
	}
	line, _, _ := strings.Cut(cause, "\n")
	return line
}

// splitAfterValue splits a text at the first ": " that is outside quotes and brackets. A server prints a value as
// JSON or, before Kubernetes 1.34, in Go's syntax. If there is no such place, all of the text is the value.
func splitAfterValue(text string) (value, reason string) {
	depth, inQuotes := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inQuotes && c == '\\':
			i++
		case c == '"':
			inQuotes = !inQuotes
		case inQuotes:
		case c == '{' || c == '[' || c == '(':
			depth++
		case c == '}' || c == ']' || c == ')':
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], ": "):
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// RedactResponse is for the response to another client's write. It replaces a refusal that quotes the object
// with one that does not. For a Secret it also drops the warnings, and a body that is no Status.
func (r Route) RedactResponse(resp *http.Response) {
	ofSecret := (&Resource{Target: r.Target}).IsSecrets()
	if ofSecret {
		resp.Header.Del("Warning")
	} else if resp.StatusCode < http.StatusBadRequest {
		return
	}
	reply, err := Peek(resp)
	if err == nil || errors.Is(err, ErrUnreadable) {
		return
	}
	refusal := metav1.Status{Status: metav1.StatusFailure, Code: int32(resp.StatusCode)}
	if reply.Kind == "Status" {
		_ = reply.Decode(&refusal) // If it is malformed, the code is all that is known.
	}
	status := redacted(refusal, ofSecret)
	if !ofSecret && reflect.DeepEqual(status, refusal) {
		return
	}
	status.APIVersion, status.Kind = "v1", "Status"
	body, _ := json.Marshal(status) // A Status always encodes.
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
	for _, match := range strictField.FindAllStringSubmatch(strictReport.FindString(refusal.ErrStatus.Message), -1) {
		if match[1] == "duplicate" {
			return nil
		}
		path, _ := strconv.Unquote(match[2]) // One that is misread matches no field.
		paths = append(paths, path)
	}
	return paths
}
