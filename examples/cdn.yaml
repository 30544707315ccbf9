# The HTTP example on 127.0.0.1:8084, with a cache. Each response says what the cache did.
kind: compute#healthCheck
name: cached
type: HTTP
checkIntervalSec: 1
timeoutSec: 1
httpHealthCheck: {portSpecification: USE_SERVING_PORT, requestPath: /}
---
kind: compute#networkEndpointGroup
name: cached-a
zone: local-a
networkEndpointType: NON_GCP_PRIVATE_IP_PORT
networkEndpoints:
  - {ipAddress: 127.0.0.1, port: 9001}
  - {ipAddress: 127.0.0.1, port: 9002}
---
kind: compute#backendService
name: cached
loadBalancingScheme: EXTERNAL_MANAGED
protocol: HTTP
enableCDN: true
cdnPolicy:
  cacheMode: CACHE_ALL_STATIC
  negativeCaching: true
  cacheKeyPolicy: {queryStringBlacklist: [utm_source]}
customResponseHeaders: ['Cache-Status:{cdn_cache_status}']
healthChecks: [cached]
backends:
  - {group: cached-a, balancingMode: RATE, maxRatePerEndpoint: 100}
---
kind: compute#urlMap
name: cached
defaultService: cached
---
kind: compute#targetHttpProxy
name: cached
urlMap: cached
---
kind: compute#forwardingRule
name: cached
loadBalancingScheme: EXTERNAL_MANAGED
IPAddress: 127.0.0.1
portRange: "8084"
target: cached
