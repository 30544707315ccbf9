package compile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/resource/turnoutpb"
)

// portKey is a protocol and a port.
type portKey struct {
	protocol plan.Protocol
	port     uint16
}

func (k portKey) String() string {
	return fmt.Sprint(strings.ToLower(k.protocol.String()), "-", k.port)
}

type portSpec interface {
	GetProtocol() string
	GetPort() int32
}

func portKeyOf(spec portSpec) portKey {
	return portKey{ruleProtocols[spec.GetProtocol()], uint16(spec.GetPort())}
}

func portKeys[Spec portSpec](specs []Spec) (keys []portKey) {
	for _, spec := range specs {
		keys = append(keys, portKeyOf(spec))
	}
	return keys
}

func checkPorts[Spec portSpec](u *unit, field string, specs []Spec) {
	if len(specs) > mostPorts {
		u.Refuse(field, "lists more than %d ports: remove some", mostPorts)
		return
	}
	keys := portKeys(specs)
	for i, key := range keys {
		if slices.Contains(keys[:i], key) {
			u.Refuse(item(field, i), "%v port %d is listed twice: remove one", key.protocol, key.port)
		} else if key.port == 0 {
			u.Warn(item(field, i)+".port", "no client can send to port 0, so it has no effect")
		}
	}
}

// portsOf returns those of a rule or of a Service.
func portsOf(r *resource.Resource) []portKey {
	if service, ok := r.Spec.(*turnoutpb.ClusterService); ok {
		return portKeys(service.GetSpec().GetPorts())
	}
	return portKeys(r.Spec.(*turnoutpb.GdcForwardingRule).GetSpec().GetPorts())
}

func (u *objectUnit) rule(r *resource.Resource, spec *turnoutpb.GdcForwardingRule_Spec) {
	name := spec.GetBackendServiceRef().GetName()
	checkPorts(&u.unit, "spec.ports", spec.GetPorts())
	u.checkReference("spec.cidrRef.name", resource.GDCSubnet, spec.GetCidrRef().GetName())
	u.checkReference("spec.backendServiceRef.name", resource.GDCService, name)
	if len(spec.GetPorts()) == 0 {
		u.Refuse("spec.ports", "is required: list at least one protocol and port")
	}
	if u.Refused() || !u.findAddresses(r) {
		return
	}
	if name == "" {
		u.notReady("BackendServiceNotFound", "it names no service: add backendServiceRef")
		return
	}
	key := u.Key.Beside(resource.GDCService, name)
	target, service := u.read(key)
	if target == nil {
		u.notReady("BackendServiceNotFound", "there is no %v that is %s: create it", key, key.Scope.Describe())
		return
	}
	if service.Reason != "" {
		u.notReady("BackendServiceNotReady", "%v is not ready: %s", key, service.Message)
	}
	if service.Services != nil {
		u.addFrontends(r, u.admission(r, nil), func(port portKey) plan.ID { return cmp.Or(service.mapped[port], service.Services[0]) })
	}
}

// addFrontends adds one for each address, protocol and service.
func (u *objectUnit) addFrontends(r *resource.Resource, who admission, serviceOf func(portKey) plan.ID) {
	source := plan.LogSource{Project: u.Key.Project, Name: plan.FlowLog, Type: plan.InternalFlows, Labels: map[string]string{
		"project_id": u.Key.Project, "forwarding_rule_name": u.Key.Name, "region": cmp.Or(u.Key.Scope.Region(), "global"),
	}}
	if r.IsExternal() {
		source.Type = plan.ExternalFlows
	}
	for _, prefix := range u.Addresses {
		var own []*plan.Frontend
		for _, port := range portsOf(r) {
			if port.port == 0 {
				continue
			}
			service := serviceOf(port)
			at := slices.IndexFunc(own, func(f *plan.Frontend) bool { return f.Protocol == port.protocol && f.Passthrough.Service == service })
			if at < 0 {
				at, own = len(own), append(own, u.newFrontend(prefix.Addr(), port, service, who))
			}
			own[at].Ports = append(own[at].Ports, plan.PortRange{First: port.port, Last: port.port})
		}
		for _, frontend := range own {
			frontend.Log = source
		}
		u.frontends = append(u.frontends, own...)
	}
	if len(u.frontends) > 0 {
		u.frontends[0].ID = idOf(u.Key)
	}
}

func (u *objectUnit) newFrontend(address netip.Addr, first portKey, service plan.ID, who admission) *plan.Frontend {
	part := first.String()
	if address.Is6() {
		part += "-ipv6"
	}
	return &plan.Frontend{
		ID: idOf(u.Key).Part(part), Region: u.Key.Scope.Region(), Zone: u.Key.Scope.Name(),
		Network: who.network, Clients: who.clients, Guests: who.guests,
		Address: address, Protocol: first.protocol, Passthrough: &plan.Passthrough{Service: service},
	}
}

// findAddresses sets those of a rule or of a Service, and reports whether it may serve them.
func (u *objectUnit) findAddresses(r *resource.Resource) bool {
	key, named := r.SubnetKey()
	if !named {
		if u.Addresses = r.Allocation.Ranges; r.IsWaiting() {
			u.notReady("CIDRNotAssigned", "%s", u.poolLack(r))
		}
		return u.Addresses != nil
	}
	subnet, object := u.read(key)
	switch {
	case subnet == nil:
		u.notReady("SubnetNotFound", "there is no %v that is %s: create it", key, key.Scope.Describe())
	case object.Reason != "":
		u.notReady("SubnetNotReady", "%v is not ready: %s", key, object.Message)
	case slices.ContainsFunc(subnet.Allocation.Ranges, func(p netip.Prefix) bool { return !p.IsSingleIP() }) || subnetType(subnet) != "Leaf":
		u.notReady("CIDRError", "%v is not a Leaf of one address: cut one from it, and name that", key)
	case r.IsExternal() && !subnet.Allocation.External:
		u.notReady("CIDRError", "%v is internal: name one that is cut from a Subnet with the label %s: data", key, resource.SegmentLabel)
	case !r.IsExternal() && subnet.Allocation.External:
		u.notReady("CIDRError", "%v is external: name one that is cut from a Subnet without the label %s: data", key, resource.SegmentLabel)
	default:
		u.Addresses = subnet.Allocation.Ranges
		u.checkOverlap(r, key)
	}
	return u.Reason == ""
}

// checkOverlap leaves a port of a shared address to the oldest that asks for it.
func (u *objectUnit) checkOverlap(r *resource.Resource, subnet resource.Key) {
	u.watch(sharersTopic(subnet))
	own := portsOf(r)
	for key := range u.set.Users(subnet) {
		other := u.set.Stored(key)
		if key.Kind == resource.GDCSubnet || other.IsExternal() != r.IsExternal() ||
			cmp.Or(other.Created.Compare(r.Created), cmp.Compare(key.Path(), r.Key.Path())) >= 0 {
			continue
		}
		for _, port := range portsOf(other) {
			if slices.Contains(own, port) {
				u.notReady("PortOverlap", "%v already has %v port %d of %v: delete one, or give this one another port or Subnet", key, port.protocol, port.port, u.Addresses[0].Addr())
				return
			}
		}
	}
}

// poolLack says why the pools have given an object nothing.
func (u *objectUnit) poolLack(r *resource.Resource) string {
	internal, tenant := !r.IsExternal(), u.tenant()
	source := "an AddressPool with scheme EXTERNAL"
	if internal && tenant.Name != "" {
		source = "internalPools to " + tenant.String()
	} else if internal {
		source = "an AddressPool with scheme INTERNAL"
	}
	var ranges []string
	for _, demand := range r.Demands() {
		if slices.ContainsFunc(r.Allocation.Ranges, func(p netip.Prefix) bool { return p.Addr().Is6() == demand.IPv6 }) {
			continue
		}
		known := len(ranges)
		for _, pool := range u.set.ObjectPools(u.Key.Project, internal) {
			if pool.Prefix.Addr().Is6() == demand.IPv6 {
				ranges = append(ranges, pool.Prefix.String())
			}
		}
		if len(ranges) == known {
			return fmt.Sprintf("there is no pool of %s addresses: have the operator add %s", map[bool]string{false: "IPv4", true: "IPv6"}[demand.IPv6], source)
		}
	}
	return fmt.Sprintf("the pool %.200s is exhausted: release an address, or have the operator add %s", strings.Join(ranges, ", "), source)
}
