apiVersion: v1
kind: ConfigMap
metadata: {name: release}
data:
  version: {{ .Values.version }}
  revision: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  earlier: {{ dig "data" "version" "none" (lookup "v1" "ConfigMap" .Release.Namespace "release") }}
  namespace: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.name }}
  listed: "{{ len (lookup "v1" "Service" "default" "").items }}"
---
{{- $earlier := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ dig "data" "password" (print "first-" .Values.version | b64enc) $earlier }}
---
apiVersion: parity.example.com/v1
kind: Part
metadata: {name: wheel}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: only-{{ .Values.version }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations: {helm.sh/resource-policy: keep}
