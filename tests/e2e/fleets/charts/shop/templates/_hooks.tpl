{{- define "metadata" -}}
metadata:
  name: {{ .name }}
  annotations:
    helm.sh/hook: {{ .events }}
    helm.sh/hook-weight: "{{ .weight | default 0 }}"
    {{- with .policy }}
    helm.sh/hook-delete-policy: {{ . }}
    {{- end }}
{{- end }}

{{- define "job" }}
---
apiVersion: batch/v1
kind: Job
{{ include "metadata" . }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: hook, image: hook}]
{{- end }}
