apiVersion: v1
kind: ConfigMap
{{ include "metadata" (dict "name" "for-hooks" "events" "pre-install,pre-upgrade,pre-delete" "weight" -5 "policy" "hook-succeeded") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "metadata" (dict "name" "once" "events" "pre-install" "weight" 1) }}
data:
  version: {{ .Values.version }}
---
apiVersion: v1
kind: Pod
{{ include "metadata" (dict "name" "announce" "events" "post-upgrade" "policy" "hook-succeeded") }}
spec:
  restartPolicy: Never
  containers: [{name: hook, image: hook}]
{{ include "job" (dict "name" "prepare" "events" "pre-install" "weight" -1) }}
{{ include "job" (dict "name" "twice" "events" "pre-install,post-install,pre-upgrade" "weight" 3) }}
{{ include "job" (dict "name" "also" "events" "pre-install" "weight" 3 "policy" "hook-succeeded") }}
{{- if .Release.IsUpgrade }}
{{ include "job" (dict "name" (print "migrate-" .Release.Revision) "events" "pre-upgrade") }}
{{- end }}
{{ include "job" (dict "name" "drain" "events" "pre-delete" "policy" "hook-succeeded") }}
{{ include "job" (dict "name" "farewell" "events" "post-delete" "policy" "hook-succeeded") }}
{{ include "job" (dict "name" (print "test-" (randAlpha 5 | lower)) "events" "test") }}
