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
