package drain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"turnout/internal/plan"
	"turnout/internal/resource"
)

// annotation, followed by an endpoint's name, is where a NEG keeps a member that a drain took out.
const annotation = "turnout/drained/"

// Detached names the endpoints that drains have taken out of a group, which may be nil.
func Detached(group *resource.Resource) (names []string) {
	if group == nil {
		return nil
	}
	neg, _ := group.Spec.(*computepb.NetworkEndpointGroup)
	for _, key := range slices.Sorted(maps.Keys(neg.GetAnnotations())) {
		if name, ok := strings.CutPrefix(key, annotation); ok {
			names = append(names, name)
		}
	}
	return names
}

// detach leaves the group in its service, since passthrough doesn't drain one that is removed whole.
func (j *job) detach(leaving []plan.Endpoint) {
	next := j.group.Clone()
	neg, ok := next.Spec.(*computepb.NetworkEndpointGroup)
	if !ok {
		j.Refuse("backends", "%v can't remember a member that has left: stop turnout-agent on the machine, which drains it, or edit the group's instances", j.group.Key)
		return
	}
	names := make(map[place]string, len(leaving))
	for _, endpoint := range leaving {
		names[place{address: endpoint.Address.Addr(), port: endpoint.Address.Port(), clientPort: endpoint.ClientPort}] = endpoint.Name
		names[place{machine: string(endpoint.Machine), port: endpoint.Address.Port(), clientPort: endpoint.ClientPort}] = endpoint.Name
	}
	if neg.Annotations == nil {
		neg.Annotations = map[string]string{}
	}
	list := next.Members.(*resource.EndpointList)
	list.NetworkEndpoints = slices.DeleteFunc(list.NetworkEndpoints, func(member *computepb.NetworkEndpoint) bool {
		for _, at := range j.placesOf(neg, member) {
			if name, leaves := names[at]; leaves {
				neg.Annotations[annotation+name] = compactJSON(member)
				return true
			}
		}
		return false
	})
	if next.SaysTheSame(j.group) {
		j.Refuse("backends", "%v has no such member to take out: edit its networkEndpoints", j.group.Key)
	}
	j.draft.Put(next)
	j.warnOfSharers()
	if j.Service.Drain == 0 {
		j.Warn("connectionDraining.drainingTimeoutSec", "is 0, so TCP connections, WebSockets and flows to what leaves end at once: set it first to let them finish")
	}
}

// place is what a member and its endpoint have in common. It has an address or a machine.
type place struct {
	address          netip.Addr
	machine          string
	port, clientPort uint16
}

func (j *job) placesOf(neg *computepb.NetworkEndpointGroup, member *computepb.NetworkEndpoint) (places []place) {
	at := place{clientPort: uint16(member.GetClientDestinationPort())}
	if j.Service.Proxied {
		at.port = uint16(cmp.Or(member.GetPort(), neg.GetDefaultPort()))
	}
	for _, text := range []string{member.GetIpAddress(), member.GetIpv6Address()} {
		if address, err := netip.ParseAddr(text); err == nil {
			places = append(places, place{address: address.Unmap(), port: at.port, clientPort: at.clientPort})
		}
	}
	if at.machine = member.GetInstance(); places == nil && at.machine != "" {
		return []place{at}
	}
	return places
}

// compactJSON is stable, as protojson's own spacing isn't.
func compactJSON(member *computepb.NetworkEndpoint) string {
	text, _ := protojson.Marshal(member) // it came from the store
	var compact bytes.Buffer
	_ = json.Compact(&compact, text)
	return compact.String()
}

func (j *job) attach() {
	names := slices.DeleteFunc(Detached(j.group), func(name string) bool { return j.Endpoint != "" && name != j.Endpoint })
	if len(names) == 0 {
		j.Add(resource.NotFound, "backends", "%v has no such drained endpoint", j.group.Key)
		return
	}
	next := j.group.Clone()
	neg, list := next.Spec.(*computepb.NetworkEndpointGroup), next.Members.(*resource.EndpointList)
	for _, name := range names {
		member := &computepb.NetworkEndpoint{}
		if err := protojson.Unmarshal([]byte(neg.Annotations[annotation+name]), member); err != nil {
			j.Refuse("backends", "the annotation %.150q of %v holds no endpoint: edit the group, and remove it", annotation+name, j.group.Key)
		}
		// Someone may have attached it again by hand.
		if !slices.ContainsFunc(list.NetworkEndpoints, func(other *computepb.NetworkEndpoint) bool { return proto.Equal(member, other) }) {
			list.NetworkEndpoints = append(list.NetworkEndpoints, member)
		}
		delete(neg.Annotations, annotation+name)
	}
	j.draft.Put(next)
	j.warnOfSharers()
}

func (j *job) warnOfSharers() {
	for user := range j.draft.Base().UsersOfKind(j.group.Key, resource.BackendService) {
		if user != j.Key {
			j.Warn("", "shares %v with %v, whose endpoints change too", j.group.Key, user)
		}
	}
}
