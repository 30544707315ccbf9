package explain

import (
	"fmt"
	"net/netip"
	"strings"

	"turnout/internal/api"
	"turnout/internal/dataplane/front"
	"turnout/internal/plan"
)

var outsiders = map[bool]netip.Addr{false: netip.MustParseAddr("203.0.113.1"), true: netip.MustParseAddr("2001:db8::1")}

// assumeClient makes up one that the likely rule, which may be nil, admits.
func (in *inquiry) assumeClient(likely *plan.Frontend) {
	local := in.local.Addr()
	client := outsiders[local.Is6()]
	if local.IsLoopback() {
		client = local
	}
	in.from = netip.AddrPortFrom(client, 0)
	if found, _ := in.tuple().Frontend(in.Frontends); found != nil {
		likely = found
	}
	if likely != nil && in.sees.Frontend(likely.ID) && !likely.Clients.Admits(client, local) {
		for _, prefix := range likely.Clients.Ranges {
			if prefix.Addr().Is6() == local.Is6() {
				client = prefix.Addr()
				break
			}
		}
	}
	in.from, in.assumed = netip.AddrPortFrom(client, 0), true
}

// admit takes the clients that a passthrough frontend admits from the flow's network.
func (in *inquiry) admit(f *plan.Frontend, admitted *plan.Clients) bool {
	client := &api.ExplainedClient{Address: in.from.Addr(), Admitted: admitted.Admits(in.from.Addr(), in.local.Addr())}
	if f.IsProxy() {
		admitted, client.Admitted = f.Clients, front.StandIn(f).Admits(in.from, in.local)
	}
	client.Why = whyClient(admitted, client.Address, in.local.Addr())
	if f.Upstream.Has(client.Address) {
		if client.Why = "it is a balancer in front of the rule"; f.Upstream.ProxyHeader {
			in.note("The client is a balancer whose PROXY header would name the real one: ask about that one.")
		}
	}
	if in.Client = client; in.assumed {
		in.note("No client was given, so it is taken to be %v.", client.Address)
	}
	return client.Admitted
}

func whyClient(admitted *plan.Clients, client, local netip.Addr) string {
	if admitted == nil {
		return "the rule admits everyone"
	}
	for _, prefix := range admitted.Ranges {
		if prefix.Contains(client) {
			return fmt.Sprintf("it is in %v", prefix)
		}
	}
	switch {
	case admitted.Admits(client, local):
		return "it is the node itself"
	case len(admitted.Ranges) == 0:
		return "the rule admits nobody from the client's network"
	}
	return "the rule admits only " + rangesText(admitted.Ranges)
}

func rangesText(ranges []netip.Prefix) string {
	const most = 8
	var texts []string
	for _, prefix := range ranges[:min(len(ranges), most)] {
		texts = append(texts, prefix.String())
	}
	if len(ranges) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(ranges)-most))
	}
	return strings.Join(texts, ", ")
}

// lacks says what of the client a hash needs and the question didn't give, or returns "".
func (in *inquiry) lacks(port bool) string {
	switch {
	case in.assumed && port:
		return "address and port"
	case in.assumed:
		return "address"
	case port && in.from.Port() == 0 && hasPorts(in.protocol):
		return "port"
	}
	return ""
}
