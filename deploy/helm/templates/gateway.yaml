{{- $plane := dict "root" $ "plane" "gateway" }}
{{- $values := .Values.gateway }}
{{- $controlTls := .Values.control.tlsSecret }}
{{- if not (or $controlTls .Values.allowPlainControl) }}
{{- fail "gateways send their token and records to the control plane: set control.tlsSecret, or allowPlainControl if a mesh encrypts the link" }}
{{- end }}
# A StatefulSet, because a gateway's spool must outlive its pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-gateway
  labels: {{- include "cordon.labels" $plane | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  serviceName: {{ .Release.Name }}-gateway-pods
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "cordon.labels" $plane | nindent 6 }}
  template:
    {{- include "cordon.pod" $plane | nindent 4 }}
      containers:
        - {{- include "cordon.container" $plane | nindent 10 }}
          ports: [{ name: http, containerPort: 8080 }]
          env:
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: CORDON_GATEWAY_TOKEN_FILE, value: "/etc/cordon/tokens/$(POD)" }
            - { name: CORDON_LISTEN, value: "0.0.0.0:8080" }
            - { name: CORDON_DATA_DIR, value: /var/lib/cordon/data }
            - { name: CORDON_LOG_FORMAT, value: json }
            - {{ include "cordon.secret" (list $ "CORDON_REDIS_URL" "redis-url") }}
            - name: CORDON_CONTROL_URL
              value: {{ if $controlTls }}https{{ else }}http{{ end }}://{{ .Release.Name }}-control.{{ .Release.Namespace }}.svc:8081
            {{- if $controlTls }}
            - { name: CORDON_CONTROL_CA, value: /etc/cordon/control/ca.crt }
            {{- else }}
            - { name: CORDON_ALLOW_PLAIN_CONTROL, value: "true" }
            {{- end }}
            {{- if $values.tlsSecret }}
            - { name: CORDON_TLS_CERT, value: /etc/cordon/tls/tls.crt }
            - { name: CORDON_TLS_KEY, value: /etc/cordon/tls/tls.key }
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/cordon }
            - { name: tmp, mountPath: /tmp }
            - { name: tokens, mountPath: /etc/cordon/tokens, readOnly: true }
            {{- if $controlTls }}
            - { name: control-ca, mountPath: /etc/cordon/control, readOnly: true }
            {{- end }}
            {{- if $values.tlsSecret }}
            - { name: tls, mountPath: /etc/cordon/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: tokens
          secret: { secretName: {{ $values.tokenSecret | default (print .Release.Name "-gateway-tokens") | quote }} }
        {{- with $controlTls }}
        # The authority alone: a gateway must not hold the control plane's key.
        - { name: control-ca, secret: { secretName: {{ quote . }}, items: [{ key: ca.crt, path: ca.crt }] } }
        {{- end }}
        {{- with $values.tlsSecret }}
        - { name: tls, secret: { secretName: {{ quote . }} } }
        {{- end }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: {{ quote $values.storage }} } }
        {{- with $values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-gateway-pods
spec:
  clusterIP: None
  selector: {{- include "cordon.labels" $plane | nindent 4 }}
