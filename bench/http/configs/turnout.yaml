- {kind: compute#healthCheck, name: web, type: HTTP, httpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- kind: compute#networkEndpointGroup
  name: web
  zone: local-a
  networkEndpointType: NON_GCP_PRIVATE_IP_PORT
  networkEndpoints: [{ipAddress: 127.0.0.1, port: {{.Origin}} }]
- kind: compute#backendService
  name: web
  loadBalancingScheme: EXTERNAL_MANAGED
  protocol: HTTP
  timeoutSec: 600
  healthChecks: [web]
  backends: [{group: web, balancingMode: RATE, maxRatePerEndpoint: 1000000}]
- kind: compute#backendService
  name: stream
  loadBalancingScheme: EXTERNAL_MANAGED
  protocol: TCP
  healthChecks: [web]
  backends: [{group: web, balancingMode: CONNECTION, maxConnections: 1000000}]
- {kind: compute#sslCertificate, name: web, certificate: {{printf "%q" .Certificate}}, privateKey: {{printf "%q" .Key}} }
- {kind: compute#urlMap, name: web, defaultService: web}
- {kind: compute#targetHttpProxy, name: plain, urlMap: web}
- {kind: compute#targetHttpsProxy, name: secure, urlMap: web, sslCertificates: [web]}
- {kind: compute#targetTcpProxy, name: stream, service: stream}
- {kind: compute#forwardingRule, name: plain, target: plain, portRange: "{{.Plain}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
- {kind: compute#forwardingRule, name: secure, target: secure, portRange: "{{.Secure}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
- {kind: compute#forwardingRule, name: stream, target: stream, portRange: "{{.Stream}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
- kind: compute#backendService
  name: cached
  loadBalancingScheme: EXTERNAL_MANAGED
  enableCDN: true
  cdnPolicy: {cacheMode: FORCE_CACHE_ALL}
  healthChecks: [web]
  backends: [{group: web, balancingMode: RATE, maxRatePerEndpoint: 1000000}]
- {kind: compute#urlMap, name: cached, defaultService: cached}
- {kind: compute#targetHttpProxy, name: cached, urlMap: cached}
- {kind: compute#forwardingRule, name: cached, target: cached, portRange: "{{.Cached}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
- kind: compute#backendService
  name: logged
  loadBalancingScheme: EXTERNAL_MANAGED
  timeoutSec: 600
  logConfig: {enable: true}
  healthChecks: [web]
  backends: [{group: web, balancingMode: RATE, maxRatePerEndpoint: 1000000}]
- {kind: compute#urlMap, name: logged, defaultService: logged}
- {kind: compute#targetHttpProxy, name: logged, urlMap: logged}
- {kind: compute#forwardingRule, name: logged, target: logged, portRange: "{{.Logged}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
{{- range $i, $zone := .Zones}}
- kind: compute#networkEndpointGroup
  name: zone{{$i}}
  zone: local-{{index "abc" $i | printf "%c"}}
  networkEndpointType: NON_GCP_PRIVATE_IP_PORT
  networkEndpoints: [{ipAddress: {{$zone}}, port: {{$.Origin}} }]
{{- end}}
- kind: compute#backendService
  name: zones
  loadBalancingScheme: EXTERNAL_MANAGED
  healthChecks: [web]
  backends: [{{range $i, $zone := .Zones}}{group: zone{{$i}}, balancingMode: RATE, maxRatePerEndpoint: 1000000}, {{end}}]
- kind: compute#urlMap
  name: routed
  defaultService: zones
  hostRules: [{hosts: ["*"], pathMatcher: all}]
  pathMatchers:
    - name: all
      defaultService: zones
      pathRules: [{{range .Routes}}{paths: ["{{.}}*"], service: zones}, {{end}}]
- {kind: compute#targetHttpProxy, name: routed, urlMap: routed}
- {kind: compute#forwardingRule, name: routed, target: routed, portRange: "{{.Routed}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
- {kind: compute#healthCheck, name: calls, type: TCP, tcpHealthCheck: {portSpecification: USE_SERVING_PORT}}
- kind: compute#networkEndpointGroup
  name: calls
  zone: local-a
  networkEndpointType: NON_GCP_PRIVATE_IP_PORT
  networkEndpoints: [{ipAddress: 127.0.0.1, port: {{.CallsOrigin}} }]
- kind: compute#backendService
  name: calls
  loadBalancingScheme: EXTERNAL_MANAGED
  protocol: H2C
  healthChecks: [calls]
  backends: [{group: calls, balancingMode: RATE, maxRatePerEndpoint: 1000000}]
- {kind: compute#urlMap, name: calls, defaultService: calls}
- {kind: compute#targetHttpsProxy, name: calls, urlMap: calls, sslCertificates: [web]}
- {kind: compute#forwardingRule, name: calls, target: calls, portRange: "{{.Calls}}", IPAddress: 127.0.0.1, loadBalancingScheme: EXTERNAL_MANAGED}
