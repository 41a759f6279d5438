image:
  # Required: where you pushed the image of deploy/Dockerfile.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# Required: a Secret with the keys master-key, operator-token, database-url and redis-url.
existingSecret: ""
# Search through OpenSearch, at that Secret's search-url. Otherwise each new control pod builds its own index.
openSearch: false
# Lets gateways reach the control plane without control.tlsSecret, as when a service mesh encrypts the link.
allowPlainControl: false
# 5 seconds to leave the Service, CORDON_DRAIN_TIMEOUT (15) for calls and 10 for the spool, with room to spare.
gracePeriodSeconds: 45

control:
  replicas: 2
  # Required: where people reach the console.
  publicUrl: ""
  # A Secret with tls.crt, tls.key and ca.crt. The certificate must name RELEASE-control.NAMESPACE.svc.
  tlsSecret: ""
  # More variables, as in a container's spec.
  env: []
  podAnnotations: {}
  resources:
    requests: { cpu: 250m, memory: 512Mi }

gateway:
  replicas: 2
  # A Secret with each pod's token under the pod's name. By default RELEASE-gateway-tokens.
  tokenSecret: ""
  # A Secret with tls.crt and tls.key. Without one, agents speak plain HTTP.
  tlsSecret: ""
  # Keep it above the spool's limit, which is 10 GiB by default.
  storage: 16Gi
  storageClass: ""
  env: []
  podAnnotations: {}
  resources:
    requests: { cpu: 500m, memory: 1Gi }
