package explain

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"turnout/internal/api"
	"turnout/internal/dataplane/passthrough"
	"turnout/internal/plan"
	"turnout/internal/resource"
	"turnout/internal/route"
)

// mostRules is how many rules a list or a message names.
const mostRules = 10

// findRule returns nil if no rule takes the traffic, and else the clients that passthrough admits too.
func (in *inquiry) findRule() (*plan.Frontend, *plan.Clients, error) {
	meant, err := in.aim()
	if err != nil {
		return nil, nil, err
	}
	if !in.local.Addr().IsValid() {
		in.noRule(fmt.Sprintf("TCP port %d", in.url.port))
		return nil, nil, nil
	}
	if !in.from.IsValid() {
		in.assumeClient(cmp.Or(meant, in.listener()))
	} else if in.from.Addr().Is6() != in.local.Addr().Is6() && (meant == nil || meant.Upstream == nil) {
		return nil, nil, bad("the client %v and the destination %v are of different address families: give the client an address of the other", in.from.Addr(), in.local.Addr())
	}
	found, admitted := in.tuple().Frontend(in.Frontends)
	if found == nil {
		found = in.listener()
	}
	if found == nil || !in.sees.Frontend(found.ID) {
		in.noRule(fmt.Sprintf("%v to %s", in.protocol, endText(in.local)))
		return nil, nil, nil
	}
	in.Rule = &api.ExplainedRule{
		ID: string(found.ID), Name: nameOf(found.ID), Kind: kindOf(found), Address: endText(in.local), Protocol: in.protocol.String(), Why: whyRule(found),
	}
	if err := in.Failures[found.ID]; err != nil {
		in.Rule.Error = err.Error()
	}
	if meant != nil && meant != found {
		in.note("Rule %s doesn't take this traffic, which goes to %s.", nameOf(meant.ID), in.Rule.Name)
	}
	if found.Passthrough != nil {
		in.listOtherRules(found, func(f *plan.Frontend) bool { return f.Address == found.Address && in.hasPort(f) })
	}
	return found, admitted, nil
}

func (in *inquiry) tuple() passthrough.Tuple {
	return passthrough.Tuple{Network: in.network, Protocol: in.protocol, Client: in.from, VIP: in.local}
}

// listener returns the proxy whose socket the kernel would choose.
func (in *inquiry) listener() (found *plan.Frontend) {
	for _, f := range in.Frontends {
		if f.IsProxy() && in.hasAddress(f) && in.hasPort(f) && (found == nil || found.Address.IsUnspecified()) {
			found = f
		}
	}
	return found
}

func (in *inquiry) hasAddress(f *plan.Frontend) bool {
	return f.Address.Unmap() == in.local.Addr() || f.Address.IsUnspecified() && f.Address.Is6() == in.local.Addr().Is6()
}

// hasPort is about the protocol too.
func (in *inquiry) hasPort(f *plan.Frontend) bool {
	if f.Passthrough != nil {
		return in.tuple().Takes(f)
	}
	return (in.protocol == plan.TCP || in.protocol == plan.UDP && f.HTTP != nil && f.HTTP.QUIC) && hasPort(f, in.local.Port())
}

func hasPort(f *plan.Frontend, port uint16) bool {
	return slices.ContainsFunc(f.Ports, plan.PortRange{First: port, Last: port}.Overlaps)
}

// visible lists the node's frontends first.
func (in *inquiry) visible(fits func(*plan.Frontend) bool) []*plan.Frontend {
	return slices.DeleteFunc(slices.Concat(in.Frontends, in.Elsewhere), func(f *plan.Frontend) bool { return !fits(f) || !in.sees.Frontend(f.ID) })
}

// aim settles where the traffic arrives, and returns the rule that told, if one did.
func (in *inquiry) aim() (meant *plan.Frontend, err error) {
	address, port := in.to.Addr(), in.to.Port()
	if in.url != nil {
		if address, port = cmp.Or(address, addressOf(in.url.name)), cmp.Or(port, in.url.port); !address.IsValid() && strings.EqualFold(in.url.name, "localhost") {
			address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
	}
	in.local = netip.AddrPortFrom(address, port)
	dialled := in.local
	switch {
	case in.rule != "":
		meant, err = in.namedRule()
	case !address.IsValid():
		meant, err = in.guessRule()
	}
	if meant != nil {
		if !in.hasAddress(meant) {
			address = plan.Dialable(meant.Address)
		}
		if !hasPort(meant, port) && hasPorts(in.protocol) && len(meant.Ports) > 0 {
			port = meant.Ports[0].First
		}
		if in.local = netip.AddrPortFrom(address, port); meant.Passthrough != nil {
			in.network = cmp.Or(in.network, meant.Network)
		}
	}
	if in.to = in.local; dialled.Addr().IsValid() {
		in.to = dialled
	}
	return meant, err
}

func (in *inquiry) namedRule() (*plan.Frontend, error) {
	named := in.visible(func(f *plan.Frontend) bool {
		return in.rule == string(f.ID) || in.rule == nameOf(f.ID) || resource.Means(in.rule, f.ID.Path())
	})
	named = narrow(narrow(named, in.hasPort), in.hasAddress)
	switch {
	case len(named) == 0:
		return nil, bad("there is no forwarding rule %.200q: `turnout status` lists them", in.rule)
	case len(named) > 1:
		return nil, bad("several forwarding rules are called %.200q: name one of %s", in.rule, listOf(named, true))
	case named[0].Mesh != nil:
		return nil, bad("%s is a service mesh's, whose clients choose for themselves: see `turnout xds`", nameOf(named[0].ID))
	}
	return named[0], nil
}

// guessRule stands in for DNS. It returns nil if no rule has the URL's port.
func (in *inquiry) guessRule() (*plan.Frontend, error) {
	likely := in.visible(func(f *plan.Frontend) bool {
		return f.Mesh == nil && in.hasPort(f) && (f.Passthrough == nil || f.Passthrough.Parent == "")
	})
	if len(likely) == 0 {
		return nil, nil
	}
	why := fmt.Sprintf("is the only one for port %d", in.url.port)
	if len(likely) > 1 {
		why, likely = why+" that fits the URL", narrow(likely, func(f *plan.Frontend) bool { return slices.Contains(in.Frontends, f) })
		likely = narrow(likely, func(f *plan.Frontend) bool { return !in.from.IsValid() || f.Address.Is6() == in.from.Addr().Is6() })
		likely = narrow(likely, func(f *plan.Frontend) bool {
			return f.HTTP != nil && strings.Trim(route.HostPattern(f.HTTP.Routes, []byte(in.url.host)), "*:0123456789") != ""
		})
	}
	if len(likely) > 1 {
		return nil, bad("%.200s isn't looked up, and several rules have port %d: name the rule or the address of one of %s", in.url.name, in.url.port, listOf(likely, false))
	}
	in.note("%s wasn't looked up. Rule %s %s.", in.url.name, nameOf(likely[0].ID), why)
	return likely[0], nil
}

// narrow keeps those that fit, unless none does.
func narrow(all []*plan.Frontend, fits func(*plan.Frontend) bool) []*plan.Frontend {
	if !slices.ContainsFunc(all, fits) {
		return all
	}
	return slices.DeleteFunc(all, func(f *plan.Frontend) bool { return !fits(f) })
}

func listOf(frontends []*plan.Frontend, whole bool) string {
	var names []string
	for _, f := range frontends[:min(len(frontends), mostRules)] {
		if whole {
			names = append(names, string(f.ID))
		} else {
			names = append(names, fmt.Sprintf("%s (%v)", nameOf(f.ID), f.Address))
		}
	}
	if more := len(frontends) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

func (in *inquiry) noRule(traffic string) {
	in.Outcome, in.Summary = api.OutcomeNoRule, fmt.Sprintf("No forwarding rule takes %s.", traffic)
	if in.sees.Partial {
		in.note("Only some projects were looked at, and a rule of another may take it.")
	}
	in.listOtherRules(nil, in.hasAddress)
	if in.protocol == plan.ICMP && slices.ContainsFunc(in.visible(in.hasAddress), func(f *plan.Frontend) bool { return f.Passthrough != nil }) {
		in.note("The node itself answers a ping to a passthrough address, from a client that it admits.")
	}
	if in.OtherRules == nil {
		in.listOtherRules(nil, in.hasPort)
	}
	if in.OtherRules == nil {
		in.listOtherRules(nil, func(*plan.Frontend) bool { return true })
	}
}

func (in *inquiry) listOtherRules(winner *plan.Frontend, near func(*plan.Frontend) bool) {
	for _, f := range in.visible(near) {
		if f != winner && len(in.OtherRules) < mostRules {
			in.OtherRules = append(in.OtherRules, api.Miss{Name: nameOf(f.ID), Why: in.whyNot(f, winner)})
		}
	}
}

func (in *inquiry) whyNot(f, winner *plan.Frontend) string {
	switch {
	case f.Mesh != nil:
		return "is a service mesh's, whose clients choose for themselves"
	case !in.hasAddress(f) || !in.hasPort(f):
		return "takes " + claimOf(f)
	case slices.Contains(in.Elsewhere, f):
		return fmt.Sprintf("is served in %s, and this node is in %s", cmp.Or(f.Zone, f.Region), in.Zone)
	case f.Passthrough == nil:
	case f.Network != in.network && (winner == nil || winner.Network != f.Network):
		return fmt.Sprintf("is in %s, and the flow arrives in %s", networkText(f.Network), networkText(in.network))
	case f.Passthrough.Parent != "" && !(&plan.Clients{Ranges: f.Passthrough.Sources}).Admits(in.from.Addr(), f.Address):
		return "takes only the clients in " + rangesText(f.Passthrough.Sources)
	}
	return "gives way to a more specific rule"
}

func whyRule(f *plan.Frontend) string {
	if f.Passthrough != nil && f.Passthrough.Parent != "" {
		return fmt.Sprintf("takes the clients in %s from rule %s", rangesText(f.Passthrough.Sources), nameOf(f.Passthrough.Parent))
	}
	return "takes " + claimOf(f)
}

func claimOf(f *plan.Frontend) string {
	address := f.Address.String()
	if f.Address.IsUnspecified() {
		address = "any address like " + address
	}
	var parts []string
	if f.Protocol == plan.AnyProtocol {
		for _, protocol := range f.Passthrough.Protocols {
			parts = append(parts, protocol.String())
		}
		return fmt.Sprintf("what no other rule does of %s to %s", strings.Join(parts, ", "), address)
	}
	for _, ports := range f.Ports {
		parts = append(parts, ports.String())
	}
	return fmt.Sprintf("%v to %s, port %s", f.Protocol, address, strings.Join(parts, ", "))
}

func kindOf(f *plan.Frontend) string {
	switch {
	case f.HTTP != nil && f.TLS != nil:
		return "https"
	case f.HTTP != nil:
		return "http"
	case f.TLS != nil:
		return "ssl"
	case f.TCP != nil:
		return "tcp"
	}
	return "passthrough"
}

func networkText(network string) string {
	if network == "" {
		return "the shared network"
	}
	return "network " + network
}

func endText(end netip.AddrPort) string {
	if end.Port() == 0 {
		return end.Addr().String()
	}
	return end.String()
}
