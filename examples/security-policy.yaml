# An Application Load Balancer on 127.0.0.1:8080, with a security policy in front of two local web servers.
kind: compute#securityPolicy
name: web
advancedOptionsConfig: {jsonParsing: STANDARD}
rules:
  - priority: 100
    action: deny(403)
    match:
      versionedExpr: SRC_IPS_V1
      config: {srcIpRanges: [192.0.2.0/24, "2001:db8::/32"]}
  - priority: 200
    description: only the office sees /admin
    action: deny(404)
    match:
      expr: {expression: "request.path.urlDecode().lower().startsWith('/admin') && !inIpRange(origin.ip, '10.0.0.0/8')"}
  - priority: 300
    action: deny(403)
    match:
      expr: {expression: "evaluatePreconfiguredWaf('sqli-v422-stable', {'sensitivity': 1})"}
  - priority: 400
    description: logged, but not enforced yet
    preview: true
    action: deny(403)
    match:
      expr: {expression: "evaluatePreconfiguredWaf('xss-v422-stable', {'sensitivity': 1})"}
  - priority: 500
    action: throttle
    match:
      expr: {expression: "request.path == '/login'"}
    rateLimitOptions:
      rateLimitThreshold: {count: 5, intervalSec: 60}
      enforceOnKey: IP
      conformAction: allow
      exceedAction: deny(429)
---
kind: compute#healthCheck
name: web
type: HTTP
checkIntervalSec: 1
timeoutSec: 1
httpHealthCheck: {portSpecification: USE_SERVING_PORT, requestPath: /}
---
kind: compute#networkEndpointGroup
name: web-a
zone: local-a
networkEndpointType: NON_GCP_PRIVATE_IP_PORT
networkEndpoints:
  - {ipAddress: 127.0.0.1, port: 9001}
  - {ipAddress: 127.0.0.1, port: 9002}
---
kind: compute#backendService
name: web
loadBalancingScheme: EXTERNAL_MANAGED
protocol: HTTP
healthChecks: [web]
securityPolicy: web
backends:
  - {group: web-a, balancingMode: RATE, maxRatePerEndpoint: 100}
---
kind: compute#urlMap
name: web
defaultService: web
---
kind: compute#targetHttpProxy
name: web
urlMap: web
---
kind: compute#forwardingRule
name: web
loadBalancingScheme: EXTERNAL_MANAGED
IPAddress: 127.0.0.1
portRange: "8080"
target: web
