package resource

// The treatments of fields, for legacy health checks and service attachments.

func legacyHealthCheckFields() *fieldTable {
	return table(
		honour("host requestPath"),
		honour("port").within(1, 65535),
		honour("checkIntervalSec timeoutSec").within(1, 300),
		honour("healthyThreshold unhealthyThreshold").within(1, 10),
	)
}

func serviceAttachmentFields() *fieldTable {
	return table(
		honour("region"),
		honour("targetService producerForwardingRule").to(ForwardingRule).note("consumers reach a proxy's rule, not a passthrough one"),
		honour("connectionPreference consumerRejectLists"),
		in("consumerAcceptLists", honour("projectIdOrNum networkUrl connectionLimit"), refuse("endpointUrl", "accepting single endpoints")),
		store("natSubnets").to(Subnetwork).note("consumers' connections come from the node's own address"),
		store("reconcileConnections").note("the lists always apply to connected consumers too"),
		store("domainNames metadata natIpsPerEndpoint propagatedConnectionLimit"),
		refuse("enableProxyProtocol", "the PROXY protocol on a service attachment"),
		output("connectedEndpoints fingerprint pscServiceAttachmentId"),
	)
}
