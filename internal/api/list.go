package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// errNotList is for an answer that would empty a cache if it were taken for a list.
var errNotList = errors.New("the server's answer is not a list")

var errSamePage = errors.New("the server ignores the list's continue token")

// A Query is the objects that a list or a watch is for.
type Query struct {
	Resource                                *Resource
	Form                                    Form
	Namespace, LabelSelector, FieldSelector string
}

// request builds a list or a watch request. It leaves retries to the caller, so that the caller can report a
// 429 at once.
func (c *Conn) request(q Query, opts metav1.ListOptions) *rest.Request {
	opts.LabelSelector, opts.FieldSelector = q.LabelSelector, q.FieldSelector
	suffix := "List"
	if opts.Watch {
		suffix = ""
	}
	return q.Resource.address(c.streams.Get(), q.Namespace).
		SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", q.Form.accept(c.jsonOnly, suffix)).
		MaxRetries(0)
}

func open(ctx context.Context, req *rest.Request) (*body, error) {
	stream, err := req.Stream(withoutBodyLogs(ctx))
	if err != nil {
		return nil, withMessage(err)
	}
	return stream.(*body), nil // An http.Client with no Timeout does not wrap it.
}

// withMessage gives a message to a Status that has only a code, whose error would otherwise have no text.
func withMessage(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Message == "" {
		status.ErrStatus.Message = fmt.Sprintf("the server answered with the code %d and no message", status.ErrStatus.Code)
	}
	return err
}

// List sends one request for a list or a page, and calls each for the items as they
// arrive. An item's data is valid only during the call. A list that is cut short is
// an error.
func (c *Conn) List(ctx context.Context, q Query, opts metav1.ListOptions, each func(Raw) error) (metav1.ListMeta, error) {
	return list(ctx, c.request(q, opts), each)
}

// ListPages calls List for every page, even if opts asks for no pages, and returns the list's version. After
// a 429 it calls pause. If pause returns nil, ListPages asks for the same page again.
func (c *Conn) ListPages(ctx context.Context, q Query, opts metav1.ListOptions, each func(Raw) error, pause func(busy error) error) (version string, err error) {
	for {
		page, err := c.List(ctx, q, opts, each)
		switch {
		case apierrors.IsTooManyRequests(err) && ctx.Err() == nil:
			if err := pause(err); err != nil {
				return "", err
			}
		case err != nil || page.Continue == "":
			return page.ResourceVersion, err
		case page.Continue == opts.Continue:
			return "", errSamePage
		default:
			opts = metav1.ListOptions{Limit: opts.Limit, Continue: page.Continue}
		}
	}
}

// PauseWhileBusy returns a pause for ListPages that treats a 429 as client-go does for other
// requests: it waits for as long as the server asks, up to 10 times.
func PauseWhileBusy(ctx context.Context) func(busy error) error {
	left := 10
	return func(busy error) error {
		if left--; left < 0 {
			return busy
		}
		seconds, _ := apierrors.SuggestsClientDelay(busy)
		select {
		case <-time.After(time.Duration(max(seconds, 1)) * time.Second):
			return nil
		case <-ctx.Done():
			return fmt.Errorf("%w after %w", ctx.Err(), busy)
		}
	}
}

// CurrentVersion returns the server's latest resource version. It lists a single name,
// so the server reads one key however many objects there are, and needs no right that
// a list of q does not. Like a watch, it skips the rate limiter.
func (c *Conn) CurrentVersion(ctx context.Context, q Query) (string, error) {
	q.Form, q.LabelSelector, q.Namespace = Metadata, "", cmp.Or(q.Namespace, metav1.NamespaceDefault)
	if !strings.Contains(q.FieldSelector, "metadata.name=") {
		q.FieldSelector = strings.TrimPrefix(q.FieldSelector+",metadata.name=reconq-version-check", ",")
	}
	meta, err := list(ctx, c.request(q, metav1.ListOptions{}).Throttle(nil), func(Raw) error { return nil })
	return meta.ResourceVersion, err
}

func list(ctx context.Context, req *rest.Request, each func(Raw) error) (meta metav1.ListMeta, err error) {
	b, err := open(ctx, req)
	if err != nil {
		return meta, err
	}
	defer b.Close()
	r := &reader{in: b}
	if isProto(b.contentType) {
		err = r.protoList(&meta, each)
	} else {
		err = r.jsonList(&meta, each)
	}
	if err != nil && errors.Is(err, b.ended) && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		return meta, fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err) // HTTP/2 has errors of its own for a response that breaks off.
	}
	return meta, unexpected(err)
}

// jsonList takes an object for a list if it has items or the kind of a list, since some empty
// lists have no items.
func (r *reader) jsonList(meta *metav1.ListMeta, each func(Raw) error) error {
	isList := false
	err := r.jsonSequence('{', '}', func() error {
		key, err := r.jsonValue()
		if err != nil {
			return err
		}
		name := string(key)
		if err := r.expect(':'); err != nil {
			return err
		}
		if name == `"items"` {
			isList = true
			return r.jsonItems(each)
		}
		value, err := r.jsonValue()
		switch {
		case err != nil:
		case name == `"metadata"`:
			err = json.Unmarshal(value, meta)
		case name == `"kind"` && bytes.HasSuffix(value, []byte(`List"`)):
			isList = true
		}
		return err
	})
	if err == nil && !isList {
		return errNotList
	}
	return err
}

func (r *reader) jsonItems(each func(Raw) error) error {
	if next, _ := r.peekToken(); next != '[' {
		value, err := r.jsonValue()
		if err == nil && string(value) != "null" {
			return errNotList
		}
		return err
	}
	return r.jsonSequence('[', ']', func() error {
		item, err := r.jsonObject()
		if err != nil {
			return err
		}
		return each(item)
	})
}

// protoList steps into the envelope's object, and reads that field by field.
func (r *reader) protoList(meta *metav1.ListMeta, each func(Raw) error) error {
	left, err := r.enterEnvelope()
	if err == nil && left == 0 {
		return errNotList // Even an empty list has metadata.
	}
	for err == nil && left > 0 {
		var used uint64
		used, err = r.protoListField(meta, each)
		if used > left {
			return errMalformedProto
		}
		left -= used
	}
	return err
}

// enterEnvelope reads up to the envelope's object, and returns the size of that.
func (r *reader) enterEnvelope() (uint64, error) {
	start, err := r.bytes(uint64(len(magic)))
	if err == nil && string(start) != magic {
		return 0, errMalformedProto
	}
	for err == nil {
		number, size, headerErr := r.fieldHeader()
		if headerErr != nil || number == objectField {
			return size, headerErr
		}
		_, err = r.bytes(size)
	}
	return 0, err
}

func (r *reader) protoListField(meta *metav1.ListMeta, each func(Raw) error) (used uint64, err error) {
	number, size, err := r.fieldHeader()
	if err != nil {
		return 0, err
	}
	data, err := r.bytes(size)
	switch {
	case err != nil:
		return 0, err
	case number == metadataField:
		err = meta.Unmarshal(data)
	case number == itemField:
		err = each(Raw{Data: data, Proto: true})
	}
	return uint64(protowire.SizeTag(number) + protowire.SizeBytes(len(data))), err
}
