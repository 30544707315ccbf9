package bucket

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// precondition returns 304 or 412, or 0 to go on (RFC 9110 section 13.2.2).
func (r *Request) precondition(o *object) int {
	switch {
	case r.IfMatch != "" && !listsTag(r.IfMatch, o.etag, true),
		r.IfMatch == "" && compareModified(o, r.IfUnmodifiedSince) == later:
		return http.StatusPreconditionFailed
	case r.IfNoneMatch != "" && listsTag(r.IfNoneMatch, o.etag, false),
		r.IfNoneMatch == "" && compareModified(o, r.IfModifiedSince) <= same:
		return http.StatusNotModified
	}
	return 0
}

// rangeApplies follows RFC 9110 section 13.1.5.
func (r *Request) rangeApplies(o *object) bool {
	return r.IfRange == "" || r.IfRange == o.etag && !isWeak(o.etag) || compareModified(o, r.IfRange) == same
}

func isWeak(tag string) bool { return strings.HasPrefix(tag, "W/") }

// listsTag reads a list of entity tags, which may have commas inside them.
func listsTag(list, tag string, strong bool) bool {
	if list == "*" {
		return true
	}
	for {
		before, rest, _ := strings.Cut(list, `"`)
		opaque, rest, closed := strings.Cut(rest, `"`)
		if !closed {
			return false
		}
		if `"`+opaque+`"` == strings.TrimPrefix(tag, "W/") && (!strong || !isWeak(tag) && !strings.HasSuffix(before, "W/")) {
			return true
		}
		list = rest
	}
}

// order is how an object's time compares with a request's.
type order int

const (
	_ order = iota - 1 // earlier
	same
	later
	unknown
)

func compareModified(o *object, date string) order {
	if date == "" || o.modified.IsZero() {
		return unknown
	}
	given, err := http.ParseTime(date)
	if err != nil {
		return unknown
	}
	return order(o.modified.Compare(given))
}

func formatTime(t time.Time) string { return t.UTC().Format(http.TimeFormat) }

// byteRange is what a request asks for. A negative first asks for that many final bytes.
type byteRange struct{ first, last int64 }

// parseRange returns nil for anything but one range of bytes. A server may ignore the rest (RFC 9110 section 14.2).
func parseRange(text string) *byteRange {
	unit, spec, _ := strings.Cut(text, "=")
	from, to, found := strings.Cut(strings.TrimSpace(spec), "-")
	first, hasFirst := parsePosition(from)
	last, hasLast := parsePosition(to)
	switch {
	case !found || !strings.EqualFold(unit, "bytes"):
		return nil
	case from == "" && hasLast && last == 0:
		return &byteRange{math.MaxInt64, math.MaxInt64} // which no object satisfies
	case from == "" && hasLast:
		return &byteRange{-last, math.MaxInt64}
	case hasFirst && to == "":
		return &byteRange{first, math.MaxInt64}
	case hasFirst && hasLast && first <= last:
		return &byteRange{first, last}
	}
	return nil
}

// parsePosition takes a number that is too large for the largest.
func parsePosition(text string) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil || errors.Is(err, strconv.ErrRange) && strings.Trim(text, "0123456789") == ""
}

func (r *byteRange) String() string {
	switch {
	case r.first < 0:
		return fmt.Sprintf("bytes=%d", r.first)
	case r.last == math.MaxInt64:
		return fmt.Sprintf("bytes=%d-", r.first)
	}
	return fmt.Sprintf("bytes=%d-%d", r.first, r.last)
}

// span is some bytes of an object.
type span struct{ first, length int64 }

// within returns what the range selects of an object, which may be nothing.
func (r *byteRange) within(size int64) span {
	first := r.first
	if first < 0 {
		first = max(size+first, 0)
	}
	return span{first, max(min(r.last, size-1)-min(first, size)+1, 0)}
}

func (s span) contentRange(size int64) string {
	return fmt.Sprintf("bytes %d-%d/%d", s.first, s.first+s.length-1, size)
}
