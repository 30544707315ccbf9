package native

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"turnout/internal/api"
	"turnout/internal/api/door"
	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// logPatience is how long a call that follows waits for a line.
const logPatience = 2 * time.Second

func listLogs(c call) error {
	filter, err := readLogFilter(c)
	if err != nil {
		return err
	}
	log := c.Node.Logs()
	ring, reply := &log.Sampled, api.Logs{Entries: []json.RawMessage{}}
	if filter.Failures {
		ring = &log.Failures
	}
	var next uint64
	if after := filter.After; after == "" {
		reply.Entries, next = filter.latest(ring)
	} else {
		run, digits, _ := strings.Cut(after, "-")
		if next, err = strconv.ParseUint(digits, 10, 64); err != nil {
			return door.Invalid("after: %.40q is not the next of a reply", after)
		} else if run != log.Run { // another process is the node now
			next = 0
		}
		if more := ring.Await(next); more != nil {
			select {
			case <-more:
			case <-time.After(logPatience):
			case <-c.Request.Context().Done():
			}
		}
		next = filter.following(ring, next, &reply)
	}
	reply.Next = fmt.Sprint(log.Run, "-", next)
	return door.Reply(c.Call, reply)
}

type logFilter struct {
	api.LogQuery
	shown   func(frontend plan.ID) bool
	clients netip.Prefix
}

func readLogFilter(c call) (f *logFilter, err error) {
	f = &logFilter{shown: c.showsPart}
	if f.LogQuery, err = api.ParseLogQuery(c.Request.URL.Query()); err == nil {
		f.clients, err = f.Check()
	}
	if err != nil {
		return nil, door.Invalid("%v", err)
	}
	return f, nil
}

func (f *logFilter) latest(ring *trafficlog.Ring) (entries []json.RawMessage, next uint64) {
	const all = 1 << 30
	text, _, next := ring.Read(nil, 0, all)
	entries = []json.RawMessage{}
	for _, line := range slices.Backward(slices.Collect(bytes.Lines(text))) {
		if len(entries) < f.Limit && f.matches(line) {
			entries = append(entries, line)
		}
	}
	slices.Reverse(entries)
	return entries, next
}

func (f *logFilter) following(ring *trafficlog.Ring, from uint64, reply *api.Logs) (next uint64) {
	const most = 4 << 20
	text, next, _ := ring.Read(nil, from, most)
	reply.Missed = next - from
	for line := range bytes.Lines(text) {
		if len(reply.Entries) == f.Limit {
			break
		} else if next++; f.matches(line) {
			reply.Entries = append(reply.Entries, line)
		}
	}
	return next
}

func (f *logFilter) matches(line []byte) bool {
	mentions := func(text string) bool { return bytes.Contains(line, []byte(text)) }
	if f.Frontends != nil && !slices.ContainsFunc(f.Frontends, mentions) || f.Services != nil && !slices.ContainsFunc(f.Services, mentions) || !mentions(f.Cause) {
		return false // which saves decoding most lines
	}
	var e api.LogEntry
	if json.Unmarshal(line, &e) != nil || !f.shown(plan.ID(e.Labels.Frontend)) {
		return false
	}
	var client netip.Addr
	var status, target string
	if r := e.HTTPRequest; r != nil {
		client, status, target = r.RemoteIP, strconv.Itoa(r.Status), r.Target()
	} else if e.JSONPayload.Connection != nil {
		client = e.JSONPayload.Connection.ClientIP
	}
	return isNamed(e.Labels.Frontend, f.Frontends) && isNamed(e.Labels.Service, f.Services) &&
		strings.HasPrefix(status, strings.TrimSuffix(f.Status, "xx")) && strings.HasPrefix(target, f.Path) &&
		(f.Cause == "" || f.Cause == e.JSONPayload.StatusDetails) && (!f.clients.IsValid() || f.clients.Contains(client))
}

func isNamed(id string, names []string) bool {
	return names == nil || slices.Contains(names, id) || slices.Contains(names, path.Base(plan.ID(id).Path()))
}
