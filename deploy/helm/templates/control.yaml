{{- $plane := dict "root" $ "plane" "control" }}
{{- $values := .Values.control }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-control
  labels: {{- include "cordon.labels" $plane | nindent 4 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: {{- include "cordon.labels" $plane | nindent 6 }}
  template:
    {{- include "cordon.pod" $plane | nindent 4 }}
      containers:
        - {{- include "cordon.container" $plane | nindent 10 }}
          ports: [{ name: http, containerPort: 8081 }]
          env:
            - { name: CORDON_ADMIN_LISTEN, value: "0.0.0.0:8081" }
            - { name: CORDON_DATA_DIR, value: /var/lib/cordon/data }
            - { name: CORDON_LOG_FORMAT, value: json }
            - name: CORDON_PUBLIC_URL
              value: {{ required "set control.publicUrl to where people reach the console" $values.publicUrl | quote }}
            - {{ include "cordon.secret" (list $ "CORDON_MASTER_KEY" "master-key") }}
            - {{ include "cordon.secret" (list $ "CORDON_OPERATOR_TOKEN" "operator-token") }}
            - {{ include "cordon.secret" (list $ "CORDON_DATABASE_URL" "database-url") }}
            {{- if .Values.openSearch }}
            - {{ include "cordon.secret" (list $ "CORDON_SEARCH_URL" "search-url") }}
            {{- end }}
            {{- if $values.tlsSecret }}
            - { name: CORDON_ADMIN_TLS_CERT, value: /etc/cordon/tls/tls.crt }
            - { name: CORDON_ADMIN_TLS_KEY, value: /etc/cordon/tls/tls.key }
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - { name: data, mountPath: /var/lib/cordon }
            - { name: tmp, mountPath: /tmp }
            {{- if $values.tlsSecret }}
            - { name: tls, mountPath: /etc/cordon/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        {{- with $values.tlsSecret }}
        - { name: tls, secret: { secretName: {{ quote . }} } }
        {{- end }}
