# A static site on 127.0.0.1:8082, from the directory /srv/buckets/site.
apiVersion: turnout/v1
kind: Settings
spec:
  buckets:
    roots:
      - {name: disk, directory: /srv/buckets}
    grants:
      - {root: disk, bucketNames: [site], projects: [default], mainPageSuffix: index.html, notFoundPage: 404.html}
---
kind: compute#backendBucket
name: site
bucketName: site
compressionMode: AUTOMATIC
customResponseHeaders: ["X-Content-Type-Options: nosniff"]
---
kind: compute#urlMap
name: site
defaultService: site
---
kind: compute#targetHttpProxy
name: site
urlMap: site
---
kind: compute#forwardingRule
name: site
loadBalancingScheme: EXTERNAL_MANAGED
IPAddress: 127.0.0.1
portRange: "8082"
target: site
