# An Application Load Balancer on 127.0.0.1:8086, with a security policy in front of two local web servers.
kind: compute#securityPolicy
name: guarded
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
name: guarded
type: HTTP
checkIntervalSec: 1
timeoutSec: 1
httpHealthCheck: {portSpecification: USE_SERVING_PORT, requestPath: /}
---
kind: compute#networkEndpointGroup
name: guarded-a
zone: local-a
networkEndpointType: NON_GCP_PRIVATE_IP_PORT
networkEndpoints:
  - {ipAddress: 127.0.0.1, port: 9001}
  - {ipAddress: 127.0.0.1, port: 9002}
---
kind: compute#backendService
name: guarded
loadBalancingScheme: EXTERNAL_MANAGED
protocol: HTTP
healthChecks: [guarded]
securityPolicy: guarded
backends:
  - {group: guarded-a, balancingMode: RATE, maxRatePerEndpoint: 100}
---
kind: compute#urlMap
name: guarded
defaultService: guarded
---
kind: compute#targetHttpProxy
name: guarded
urlMap: guarded
---
kind: compute#forwardingRule
name: guarded
loadBalancingScheme: EXTERNAL_MANAGED
IPAddress: 127.0.0.1
portRange: "8086"
target: guarded
