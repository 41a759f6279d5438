{{- range $name, $port := dict "control" 8081 "gateway" 8080 }}
{{- $labels := include "cordon.labels" (dict "root" $ "plane" $name) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - name: {{ if (get $.Values $name).tlsSecret }}https{{ else }}http{{ end }}
      port: {{ $port }}
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
