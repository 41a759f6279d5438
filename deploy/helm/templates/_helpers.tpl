{{/* All but the last take (dict "root" $ "plane" "control" or "gateway"). */}}

{{- define "cordon.labels" -}}
app.kubernetes.io/name: cordon
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .plane }}
{{- end }}

{{- define "cordon.pod" -}}
metadata:
  labels: {{- include "cordon.labels" . | nindent 4 }}
  annotations: {{ toJson (get .root.Values .plane).podAnnotations }}
spec:
  automountServiceAccountToken: false
  # Kubernetes would add variables of its own that begin with CORDON_.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ .root.Values.gracePeriodSeconds }}
  imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "cordon.labels" . | nindent 10 }}
{{- end }}

{{- define "cordon.container" -}}
{{- $image := .root.Values.image }}
{{- $values := get .root.Values .plane }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $values.tlsSecret) -}}
name: {{ .plane }}
image: "{{ required "set image.repository to where you pushed the image" $image.repository }}:{{ $image.tag | default .root.Chart.AppVersion }}"
args: [{{ .plane }}]
resources: {{ toJson $values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
startupProbe:
  httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
  periodSeconds: 5
  timeoutSeconds: 3
lifecycle:
  # The listener closes on SIGTERM, so the Service must have dropped the pod by then.
  preStop: { exec: { command: [sleep, "5"] } }
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "cordon.secret" -}}
{{- $secret := required "set existingSecret to the Secret with master-key, operator-token, database-url and redis-url" (first .).Values.existingSecret -}}
{ name: {{ index . 1 }}, valueFrom: { secretKeyRef: { name: {{ quote $secret }}, key: {{ index . 2 }} } } }
{{- end }}
