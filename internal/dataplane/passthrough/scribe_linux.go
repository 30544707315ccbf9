package passthrough

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"turnout/internal/plan"
	"turnout/internal/trafficlog"
)

// destination is a backend as entries name it. The zero value is none.
type destination struct {
	service  *plan.Service
	group    *plan.Group
	endpoint *plan.Endpoint
}

// scribe words notices that come at about one time.
type scribe struct {
	*reports
	boot    time.Time // when the program's clock was at 0
	sources map[sourceKey]*trafficlog.Source
}

type sourceKey struct {
	frontend *plan.Frontend
	service  plan.ID
}

func (r *reports) newScribe() scribe {
	var clock unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &clock) // every Linux has it
	return scribe{r, time.Now().Add(-time.Duration(clock.Nano())), map[sourceKey]*trafficlog.Source{}}
}

// entry returns nil if the notice's frontend is long gone.
func (s scribe) entry(notice *bpfNotice) *trafficlog.Entry {
	subject, tally := &notice.Subject, &notice.Tally
	frontend, to := s.frontends.find(subject.Frontend), s.backends.find(subject.Backend)
	if frontend == nil {
		return nil
	}
	key := sourceKey{frontend, frontend.Passthrough.Service}
	if to.service != nil {
		key.service = to.service.ID
	}
	if s.sources[key] == nil {
		s.sources[key] = s.logs.Source(frontend, key.service)
	}
	severity, cause := trafficlog.Error, frontendCounters[bpfCounter(subject.Outcome)]
	switch bpfCounter(subject.Outcome) {
	case bpfCounterCOUNT_PACKETS:
		severity, cause = trafficlog.Info, ""
	case bpfCounterDROP_NOT_ADMITTED, bpfCounterDROP_TOO_BIG: // which a sound balancer does too
		severity = trafficlog.Warning
	}
	end := s.boot.Add(time.Duration(max(tally.First, tally.Last)))
	e := s.logs.Begin(s.sources[key], end, severity)
	if to.group != nil {
		addGroup(e, to.group)
	}
	e.EndResource()
	e.Open("jsonPayload")
	e.Text("@type", payloadTypes[frontend.Log.Type])
	addConnection(e, subject)
	e.Time("startTime", s.boot.Add(time.Duration(tally.First)))
	e.Time("endTime", end)
	e.Size("bytesReceived", int64(tally.Bytes))
	e.Size("packetsReceived", int64(tally.Packets))
	e.Text("statusDetails", cause)
	if to.endpoint != nil {
		e.Text("endpoint", to.endpoint.Name)
		addInstance(e, to)
	}
	e.Close()
	return e
}

var payloadTypes = map[string]string{
	plan.InternalFlows: "type.googleapis.com/google.cloud.loadbalancing.type.InternalNetworkLoadBalancerLogEntry",
	plan.ExternalFlows: "type.googleapis.com/google.cloud.loadbalancing.type.ExternalNetworkLoadBalancerLogEntry",
}

var groupTypes = map[string]string{"instanceGroups": "INSTANCE_GROUP", "networkEndpointGroups": "NETWORK_ENDPOINT_GROUP"}

func addGroup(e *trafficlog.Entry, group *plan.Group) {
	collection, name := path.Split(group.ID.Path())
	e.Text("backend_group_name", name)
	e.Text("backend_group_type", groupTypes[path.Base(collection)])
	e.Text("backend_group_scope", cmp.Or(group.Zone, group.Region))
}

// addConnection reads a key as bpf/flows.h lays it out.
func addConnection(e *trafficlog.Entry, subject *bpfSubject) {
	var key [len(subject.Flow.Words) * 8]byte
	for i, word := range subject.Flow.Words {
		binary.LittleEndian.PutUint64(key[8*i:], word)
	}
	size := 4
	if subject.Ipv6 != 0 {
		size = 16
	}
	e.Open("connection")
	for i, end := range [...]struct{ address, port string }{{"clientIp", "clientPort"}, {"serverIp", "serverPort"}} {
		address, _ := netip.AddrFromSlice(key[8+i*size:][:size])
		e.Address(end.address, address)
		if port := binary.BigEndian.Uint16(key[2*i:]); port != 0 {
			e.Number(end.port, int(port))
		}
	}
	e.Number("protocol", int(key[4]))
	e.Close()
}

func addInstance(e *trafficlog.Entry, to destination) {
	if to.service.Log == nil || len(to.service.Log.Optional) == 0 {
		return
	}
	e.Open("serverInstance")
	machine := to.endpoint.Machine.Path()
	for _, field := range to.service.Log.Optional {
		switch name := strings.TrimPrefix(field, "serverInstance."); name {
		case "projectId":
			project, _, _ := strings.Cut(strings.TrimPrefix(cmp.Or(machine, to.group.ID.Path()), "projects/"), "/")
			e.Text(name, project)
		case "region":
			e.Text(name, to.group.Region)
		case "vm":
			e.Text(name, machine[strings.LastIndexByte(machine, '/')+1:])
		case "vmIp":
			e.Address(name, to.endpoint.Address.Addr())
		case "zone":
			e.Text(name, to.group.Zone)
		}
	}
	e.Close()
}
