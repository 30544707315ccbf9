package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// LogQuery chooses entries of the node that answers: GET logs. What is empty sets no condition.
type LogQuery struct {
	Project string
	// Failures reads the latest failures, which are kept whether or not their service logs, in place of the sampled entries.
	Failures bool
	// Frontends and Services are ids or names, any of which may match.
	Frontends, Services []string
	// Status is one such as 503, or a class such as 5xx. Cause is a statusDetails.
	Status, Cause string
	// Client is an address or a range, and Path the start of a request's.
	Client, Path string
	// Limit is the most entries, from 1 to MostLogEntries.
	Limit int
	// After is a former reply's Next. The reply then has the entries that follow, and waits a moment
	// for one. Without it, the reply has the latest.
	After string
}

// The Limit of a query that gives none, and the highest.
const (
	DefaultLogEntries = 100
	MostLogEntries    = 10_000
)

// ParseLogQuery reads what Client.Logs sends.
func ParseLogQuery(v url.Values) (q LogQuery, err error) {
	q = LogQuery{
		Frontends: v["frontend"], Services: v["service"], Status: v.Get("status"), Cause: v.Get("cause"), Client: v.Get("client"), Path: v.Get("path"), After: v.Get("after"),
	}
	if q.Failures, err = strconv.ParseBool(cmp.Or(v.Get("failures"), "false")); err != nil {
		return q, errors.New("failures: use true or false")
	}
	q.Limit, _ = strconv.Atoi(cmp.Or(v.Get("limit"), strconv.Itoa(DefaultLogEntries))) // Check refuses 0
	return q, nil
}

var statusForm = regexp.MustCompile(`^([1-5](\d\d|xx))?$`)

// Check returns the range of Client, which is invalid if that is empty. An error starts with the name of a field.
func (q *LogQuery) Check() (clients netip.Prefix, err error) {
	switch {
	case q.Limit < 1 || q.Limit > MostLogEntries:
		return clients, fmt.Errorf("limit: use 1 to %d", MostLogEntries)
	case !statusForm.MatchString(q.Status):
		return clients, fmt.Errorf("status: %.40q is neither a status such as 503 nor a class such as 5xx", q.Status)
	case q.Path != "" && q.Path[0] != '/':
		return clients, fmt.Errorf("path: %.80q doesn't start with /", q.Path)
	}
	return parseRange("client", q.Client)
}

// Logs is a reply.
type Logs struct {
	// Entries are each a LogEntry with more fields. The oldest is first.
	Entries []json.RawMessage `json:"entries"`
	Next    string            `json:"next"`
	// Missed counts the entries, matching or not, that the node forgot before they were asked for.
	Missed uint64 `json:"missed,omitempty"`
}

// LogEntry is the main fields of an entry.
type LogEntry struct {
	Timestamp time.Time `json:"timestamp"`
	Severity  string    `json:"severity"`
	Labels    struct {
		Node     string `json:"node"`
		Frontend string `json:"frontend"`
		Service  string `json:"service"`
	} `json:"labels"`
	// HTTPRequest is nil for a connection.
	HTTPRequest *LoggedRequest `json:"httpRequest"`
	JSONPayload struct {
		StatusDetails string `json:"statusDetails"`
		// Detail says more of a failure. Endpoint is the backend's address and port.
		Detail     string `json:"detail"`
		Endpoint   string `json:"endpoint"`
		Connection *struct {
			ClientIP   netip.Addr `json:"clientIp"`
			ClientPort uint16     `json:"clientPort"`
			ServerIP   netip.Addr `json:"serverIp"`
			ServerPort uint16     `json:"serverPort"`
			Protocol   uint8      `json:"protocol"`
		} `json:"connection"`
	} `json:"jsonPayload"`
}

// LoggedRequest is the main fields of Google's HttpRequest.
type LoggedRequest struct {
	RequestMethod string     `json:"requestMethod"`
	RequestURL    string     `json:"requestUrl"`
	Status        int        `json:"status"`
	RemoteIP      netip.Addr `json:"remoteIp"`
	Latency       string     `json:"latency"`
}

// Target returns the URL without its scheme and host.
func (r *LoggedRequest) Target() string {
	_, rest, _ := strings.Cut(r.RequestURL, "://")
	return strings.TrimLeftFunc(rest, func(c rune) bool { return c != '/' })
}

// Logs returns entries.
func (c *Client) Logs(ctx context.Context, q LogQuery) (Logs, error) {
	return getWith[Logs](ctx, c, "logs", url.Values{
		"project": {q.Project}, "failures": {strconv.FormatBool(q.Failures)}, "frontend": q.Frontends, "service": q.Services,
		"status": {q.Status}, "cause": {q.Cause}, "client": {q.Client}, "path": {q.Path}, "limit": {strconv.Itoa(cmp.Or(q.Limit, DefaultLogEntries))}, "after": {q.After},
	})
}
