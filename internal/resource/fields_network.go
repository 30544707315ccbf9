package resource

import "math"

// The treatments of fields, for networks and for the operator's kinds.

func networkFields() *fieldTable {
	return table(
		honour("autoCreateSubnetworks").note("each region then has a subnetwork of the network's name, whose addresses come from the internal pools"),
		store("mtu routingConfig networkFirewallPolicyEnforcementOrder enableUlaInternalIpv6 internalIpv6Range params"),
		output("firewallPolicy gatewayIPv4 peerings selfLinkWithId subnetworks"),
		refuse("IPv4Range", "legacy networks"),
		refuse("networkProfile", "network profiles"),
	)
}

func subnetworkFields() *fieldTable {
	return table(
		honour("region"),
		honour("network").to(Network).require(),
		honour("ipCidrRange").require().note("internal IPv4 addresses come from it, and internal proxies admit clients from it"),
		honour("purpose").note("only a PRIVATE subnetwork gives addresses; the proxies need no subnetwork of their own"),
		store(`allowSubnetCidrRoutesOverlap enableFlowLogs logConfig params privateIpGoogleAccess
			privateIpv6GoogleAccess resolveSubnetMask role`),
		in("secondaryIpRanges",
			honour("ipCidrRange").require().note("internal proxies admit clients from it"),
			store("rangeName ipVersion"),
			refuse("ipCollection reservedInternalRange", "ranges that are reserved elsewhere"),
		),
		honour("externalIpv6Prefix internalIpv6Prefix").note("internal proxies admit clients from it"),
		store("stackType ipv6AccessType").note("IPv6 addresses come from the pools"),
		output(`fingerprint gatewayAddress ipv6CidrRange ipv6GceEndpoint state systemReservedExternalIpv6Ranges
			systemReservedInternalIpv6Ranges utilizationDetails`),
		refuse("ipCollection reservedInternalRange", "ranges that are reserved elsewhere"),
	)
}

func firewallFields() *fieldTable {
	const note = "Turnout enforces no firewall"
	return table(
		store("network").to(Network).note(note),
		store("priority").within(0, 65535).note(note),
		store(`allowed denied destinationRanges direction disabled logConfig params sourceRanges
			sourceServiceAccounts sourceTags targetServiceAccounts targetTags`).note(note),
	)
}

func operatorTable(spec ...rows) *fieldTable {
	return newTable(honour("metadata.name"), store("metadata.labels metadata.annotations"), in("spec", spec...))
}

func addressPoolFields() *fieldTable {
	return operatorTable(honour("scheme cidrs").require())
}

func bgpPeerFields() *fieldTable {
	return operatorTable(honour("address cidrs").require(), honour("asn localAsn").require().within(1, math.MaxUint32-1),
		honour("port").within(1, 65535), honour("password").secret(), honour("holdTimeSec").within(3, 3600),
		honour("zones nodes network communities localPref"),
		in("bfd", honour("intervalMs").within(50, 60_000), honour("multiplier").within(2, 255), honour("multihop")))
}

func settingsFields() *fieldTable {
	return operatorTable(honour("allowedTargets arp zones dnsServers serverless"), honour("operationDeadlineSec").within(1, 600), honour("agentLeaseSec").within(3, 600),
		honour("forwardingRuleQuota").within(0, mostRules), honour("regions"), honour("slowStartSec").within(0, 3600), honour("tunnelKeySec").within(1, 86400),
		acmeFields(), geoFields(), oidcFields(), bucketSettingsFields(),
		in("tracing", honour("endpoint").require(), honour("sampleRate").within(0, 1), honour("followCallers trustedCa"), honour("authorization").secret()),
		in("upstreams", honour("name sources").require(), honour("proxyProtocol"), honour("forwardedForHops").within(0, 16)))
}
