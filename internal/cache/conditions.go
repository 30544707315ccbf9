package cache

import (
	"bytes"
	"net/http"
	"strconv"

	"turnout/internal/http1"
)

var (
	etagField              = http1.NameOf("ETag")
	lastModifiedField      = http1.NameOf("Last-Modified")
	rangeField             = http1.NameOf("Range")
	ifRangeField           = http1.NameOf("If-Range")
	ifModifiedSinceField   = http1.NameOf("If-Modified-Since")
	ifUnmodifiedSinceField = http1.NameOf("If-Unmodified-Since")

	weak = []byte("W/")
)

type validators struct{ etag, modified []byte }

func validatorsOf(header *http1.Header) validators {
	return validators{header.First(etagField), header.First(lastModifiedField)}
}

// strong returns what If-Range may hold, or nil.
func (v validators) strong() []byte {
	switch {
	case v.etag == nil:
		return v.modified
	case bytes.HasPrefix(v.etag, weak):
		return nil
	}
	return v.etag
}

// IsForTheOrigin reports whether a request has conditions that a cache doesn't evaluate (RFC 9111 section 4.3.2).
func IsForTheOrigin(request *http1.Header) bool {
	return request.Has(http1.IfMatch) || request.First(ifUnmodifiedSinceField) != nil
}

// IsConditional reports whether a request could be answered with 304.
func IsConditional(request *http1.Header) bool {
	return request.Has(http1.IfNoneMatch) || request.First(ifModifiedSinceField) != nil
}

// NotModified reports whether a client already has a successful response (RFC 9110 section 13.2.2).
func NotModified(request, response *http1.Header) bool {
	if request.Has(http1.IfNoneMatch) {
		etag := bytes.TrimPrefix(response.First(etagField), weak)
		for tag := range eachDirective(request, ifNoneMatchField) {
			if string(tag) == "*" || etag != nil && bytes.Equal(bytes.TrimPrefix(tag, weak), etag) {
				return true
			}
		}
		return false
	}
	text := request.First(ifModifiedSinceField)
	if text == nil {
		return false
	}
	since, badSince := http.ParseTime(string(text))
	modified, badModified := http.ParseTime(string(response.First(lastModifiedField)))
	return badSince == nil && badModified == nil && !modified.After(since)
}

var ifNoneMatchField = http1.NameOf("If-None-Match")

// AskForContent removes the conditions that would leave nothing to store.
func AskForContent(request *http1.Header) {
	request.Remove(http1.IfNoneMatch)
	request.RemoveNamed(ifModifiedSinceField)
}

func askForAll(request *http1.Header) {
	AskForContent(request)
	request.RemoveNamed(rangeField)
	request.RemoveNamed(ifRangeField)
}

// AskIfChanged turns a request into the validation of an object (RFC 9111 section 4.3.1).
func (o *Object) AskIfChanged(request *http1.Header) {
	if askForAll(request); o.etag != nil {
		request.Add(http1.IfNoneMatch, o.etag)
	}
	if o.modified != nil {
		request.AddNamed(ifModifiedSinceField, o.modified)
	}
}

// Span is some of a body's bytes, from Start up to End.
type Span struct{ Start, End int64 }

// Len returns how many.
func (s Span) Len() int64 { return s.End - s.Start }

// Blob returns the key of the blob that has a byte of the object, and all that it has.
func (o *Object) Blob(at int64) (BlobKey, Span) {
	index := at / o.Body.Piece
	return BlobKey{o.Serial, index}, Span{index * o.Body.Piece, min((index+1)*o.Body.Piece, o.Body.Size)}
}

// AskForPart turns a request into one for some of the object.
func (o *Object) AskForPart(request *http1.Header, part Span) {
	askForAll(request)
	request.AddNamed(rangeField, appendSpan(append(request.Spare(), "bytes="...), part))
}

// IsPart reports whether a response is exactly that part of this very object.
func (o *Object) IsPart(status int, response *http1.Header, part Span) bool {
	got, size, valid := ReadContentRange(response)
	other := validatorsOf(response)
	return status == http.StatusPartialContent && valid && got == part && size == o.Body.Size && bytes.Equal(other.strong(), o.strong()) &&
		bytes.Equal(response.Get(http1.ContentEncoding), o.Header.Get(http1.ContentEncoding))
}

// CanBeRanged reports whether parts of the object that are fetched apart can be told to belong together.
func (o *Object) CanBeRanged() bool { return o.strong() != nil }

func appendSpan(dst []byte, part Span) []byte {
	return strconv.AppendInt(append(strconv.AppendInt(dst, part.Start, 10), '-'), part.End-1, 10)
}

// SetContentRange labels a response as a part or, for an empty one, as refusing a range.
func SetContentRange(response *http1.Header, part Span, size int64) {
	var space [72]byte
	text := append(space[:0], "bytes "...)
	if part.Len() == 0 {
		text = append(text, '*')
	} else {
		text = appendSpan(text, part)
	}
	response.Set(http1.ContentRange, strconv.AppendInt(append(text, '/'), size, 10))
}

// ReadContentRange takes only a part of a body whose size is known (RFC 9110 section 14.4).
func ReadContentRange(response *http1.Header) (part Span, size int64, valid bool) {
	text, hasUnit := bytes.CutPrefix(response.Get(http1.ContentRange), []byte("bytes "))
	ends, total, _ := bytes.Cut(text, []byte{'/'})
	first, last, _ := bytes.Cut(ends, []byte{'-'})
	part, size = Span{position(first), position(last) + 1}, position(total)
	return part, size, hasUnit && part.Start >= 0 && part.Len() > 0 && part.End <= size
}

// position returns -1 for what is no number.
func position(text []byte) int64 {
	n, err := strconv.ParseUint(string(text), 10, 62)
	if err != nil {
		return -1
	}
	return int64(n)
}

// Wanted returns the one range that a request asks of an object of some size, which is empty if none of it
// exists. Several ranges, or a wrong one, are no request for a part (RFC 9110 section 14.2).
func (o *Object) Wanted(request *http1.Header, size int64) (part Span, isPart bool) {
	text := request.First(rangeField)
	if text == nil || o.Status != http.StatusOK || size == 0 || string(o.Header.Get(http1.AcceptRanges)) == "none" {
		return Span{}, false
	}
	if condition := request.First(ifRangeField); condition != nil && !bytes.Equal(condition, o.strong()) && !bytes.Equal(condition, o.modified) {
		return Span{}, false
	}
	unit, ends, _ := bytes.Cut(text, []byte{'='})
	firstText, lastText, hasDash := bytes.Cut(bytes.TrimSpace(ends), []byte{'-'})
	switch first, last := position(firstText), position(lastText); {
	case !hasDash || !http1.EqualFold(unit, "bytes"):
	case len(firstText) == 0 && last >= 0:
		return Span{max(0, size-last), size}, true
	case first >= 0 && len(lastText) == 0:
		return Span{min(first, size), size}, true
	case first >= 0 && last >= first:
		return Span{min(first, size), min(last+1, size)}, true
	}
	return Span{}, false
}
