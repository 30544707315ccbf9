# A site on 127.0.0.1:8085 that only signed-in staff reach. Put in your own provider and
# client, and register http://127.0.0.1:8085/_turnout/iap/callback as its redirect URI.
apiVersion: turnout/v1
kind: Settings
spec:
  oidc:
    issuer: https://login.example.com
    clientId: turnout
    clientSecret: change-me
---
kind: compute#healthCheck
name: staff
type: TCP
tcpHealthCheck: {portSpecification: USE_SERVING_PORT}
---
kind: compute#networkEndpointGroup
name: staff-a
zone: local-a
networkEndpointType: NON_GCP_PRIVATE_IP_PORT
networkEndpoints:
  - {ipAddress: 127.0.0.1, port: 9001}
---
kind: compute#backendService
name: staff
loadBalancingScheme: EXTERNAL_MANAGED
protocol: HTTP
healthChecks: [staff]
backends:
  - {group: staff-a, balancingMode: RATE, maxRatePerEndpoint: 100}
iap: {enabled: true}
iapPolicy:
  bindings:
    - role: roles/iap.httpsResourceAccessor
      members: ["domain:example.com", "group:contractors", "user:ada@example.org"]
---
kind: compute#urlMap
name: staff
defaultService: staff
---
kind: compute#targetHttpProxy
name: staff
urlMap: staff
---
kind: compute#forwardingRule
name: staff
loadBalancingScheme: EXTERNAL_MANAGED
IPAddress: 127.0.0.1
portRange: "8085"
target: staff
