package bucket

import (
	"net/http"
	"time"

	"turnout/internal/http1"
)

// precondition returns 304 or 412, or 0 to go on (RFC 9110 section 13.2.2).
func (r *Request) precondition(o *object) int {
	switch {
	case r.IfMatch != "" && !http1.ListsTag(r.IfMatch, o.etag, true),
		r.IfMatch == "" && compareModified(o, r.IfUnmodifiedSince) == later:
		return http.StatusPreconditionFailed
	case r.IfNoneMatch != "" && http1.ListsTag(r.IfNoneMatch, o.etag, false),
		r.IfNoneMatch == "" && compareModified(o, r.IfModifiedSince) <= same:
		return http.StatusNotModified
	}
	return 0
}

// rangeApplies follows RFC 9110 section 13.1.5.
func (r *Request) rangeApplies(o *object) bool {
	return r.IfRange == "" || r.IfRange == o.etag && !http1.IsWeakTag(o.etag) || compareModified(o, r.IfRange) == same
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
