package bucket

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"

	"turnout/internal/byterange"
	"turnout/internal/plan"
)

// store is a bucket of an S3-compatible server. It uses minio-go's signer and not
// its client, which picks other hosts than the one given, keeps cookies, and
// fails on an object whose Expires is no date. Nothing of a client's request
// reaches the store but the object's name and the range.
type store struct {
	*plan.ObjectStore
	base      url.URL
	transport http.RoundTripper // which follows no redirect
}

func storeURL(config *plan.Bucket) url.URL {
	s := config.Store
	if s.VirtualHosted {
		return url.URL{Scheme: s.Scheme, Host: config.Name + "." + s.Host}
	}
	return url.URL{Scheme: s.Scheme, Host: s.Host, Path: "/" + config.Name}
}

// emptyPayload is the SHA-256 of no bytes.
const emptyPayload = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

func (s *store) ask(ctx context.Context, method, name string, want *byterange.Range) (*http.Response, error) {
	at := s.base
	at.Path += "/" + name
	at.RawPath = s3utils.EncodePath(at.Path)
	header := http.Header{"User-Agent": {"turnout"}, "X-Amz-Content-Sha256": {emptyPayload}}
	request := signer.SignV4(http.Request{Method: method, URL: &at, Host: at.Host, Header: header}, s.KeyID, s.Secret, "", s.Region)
	if request.Header.Set("Accept-Encoding", "identity"); want != nil {
		request.Header.Set("Range", want.String())
	}
	response, err := s.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, &Trouble{"its store can't be reached", err}
	}
	return response, nil
}

func (s *store) stat(ctx context.Context, name string) (*object, error) {
	response, err := s.ask(ctx, http.MethodHead, name, nil)
	if err != nil {
		return nil, err
	}
	_ = response.Body.Close()
	var o *object
	if response.StatusCode == http.StatusOK {
		o, err = objectOf(response, nil)
	} else if o, err = s.open(ctx, name, nil); err == nil { // only a body tells a missing object from a missing bucket
		o.close()
	}
	if err != nil {
		return nil, err
	}
	o.content = nil
	return o, nil
}

func (s *store) open(ctx context.Context, name string, want *byterange.Range) (*object, error) {
	response, err := s.ask(ctx, http.MethodGet, name, want)
	if err != nil {
		return nil, err
	}
	if status := response.StatusCode; status == http.StatusOK || status == http.StatusPartialContent {
		o, err := objectOf(response, want)
		if err != nil {
			_ = response.Body.Close()
		}
		return o, err
	}
	if err = refusalOf(response); want == nil || response.StatusCode != http.StatusRequestedRangeNotSatisfiable {
		return nil, err
	}
	o, err := s.stat(ctx, name)
	if err == nil && want.Within(o.size).Len() > 0 { // the object has grown, or the store is too strict
		return s.open(ctx, name, nil)
	}
	return o, err
}

// check asks for an object that needn't exist, which takes no other right than serving does.
func (s *store) check(ctx context.Context) error {
	switch o, err := s.open(ctx, ".turnout-check", nil); {
	case err == nil:
		o.close()
	case errors.Is(err, errDenied):
		return &Trouble{Summary: "its store denies access: let the root's key read and list the bucket"}
	case !errors.Is(err, errNoObject):
		return err
	}
	return nil
}

// refusalOf reads an error's body, and closes it.
func refusalOf(response *http.Response) error {
	const longest = 16 << 10
	var refusal struct{ Code string }
	text, _ := io.ReadAll(io.LimitReader(response.Body, longest))
	_ = response.Body.Close()
	_ = xml.Unmarshal(text, &refusal) // without a code, the status must do
	answer := fmt.Errorf("it answered %d with the code %.60q", response.StatusCode, refusal.Code)
	switch status := response.StatusCode; {
	case refusal.Code == "NoSuchBucket":
		return &Trouble{Summary: "its store has no such bucket"}
	case refusal.Code == "NoSuchKey", refusal.Code == "KeyTooLongError", refusal.Code == "XMinioInvalidObjectName":
		return errNoObject
	case refusal.Code == "AccessDenied", refusal.Code == "InvalidObjectState":
		return errDenied
	case status == http.StatusForbidden, status == http.StatusUnauthorized:
		return &Trouble{"its store refuses the root's key", answer}
	case status/100 == 3, refusal.Code == "AuthorizationHeaderMalformed":
		return &Trouble{"its store expects another endpoint or region", answer}
	}
	return &Trouble{"its store fails", answer}
}

// objectOf takes only a body whose length is stated, so that its end is certain.
func objectOf(response *http.Response, want *byterange.Range) (*object, error) {
	header, length := response.Header, response.ContentLength
	if isFolder(response) {
		return nil, errNoObject
	} else if length < 0 {
		return nil, &Trouble{Summary: "its store sent an object without its length"}
	}
	o := &object{size: length, part: byterange.Span{End: length}, content: response.Body, etag: header.Get("ETag"), metadata: metadataOf(header)}
	if o.etag != "" && !strings.HasSuffix(o.etag, `"`) {
		o.etag = `"` + o.etag + `"`
	}
	o.modified, _ = http.ParseTime(header.Get("Last-Modified"))
	if response.StatusCode != http.StatusPartialContent {
		return o, nil
	}
	var valid bool
	stated := header.Get("Content-Range")
	if o.part, o.size, valid = byterange.ParseContentRange(stated); !valid || want == nil || o.part != want.Within(o.size) || o.part.Len() != length {
		return nil, &Trouble{"its store sent other bytes than it was asked for", fmt.Errorf("%d bytes, as %.60q", length, stated)}
	}
	o.partial = true
	return o, nil
}

// isFolder knows how stores that have real folders answer for one. SeaweedFS gives it an empty tag.
func isFolder(response *http.Response) bool {
	kind := response.Header.Get("Content-Type")
	return strings.HasPrefix(kind, "application/x-directory") || kind == "httpd/unix-directory" ||
		response.ContentLength == 0 && response.Header.Get("ETag") == `""`
}

// metadataOf returns what was stored with an object, and nothing of the store's own.
func metadataOf(header http.Header) []Field {
	fields := []Field{{"Content-Type", cmp.Or(header.Get("Content-Type"), unknownType)}}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		value := strings.Join(header[name], ", ")
		switch name {
		case "Content-Encoding": // some stores keep the framing of the upload
			value = strings.Trim(strings.Replace(value, "aws-chunked", "", 1), ", ")
		case "Cache-Control", "Expires", "Content-Disposition", "Content-Language":
		default:
			key, custom := strings.CutPrefix(name, "X-Amz-Meta-")
			if !custom {
				continue
			}
			name = "X-Goog-Meta-" + key
		}
		if value != "" {
			fields = append(fields, Field{name, value})
		}
	}
	return fields
}
