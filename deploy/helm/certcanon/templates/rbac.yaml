{{- if .Values.rbac.create }}
{{- $fullname := include "certcanon.fullname" . }}
{{- range $namespace, $resources := include "certcanon.grants" . | fromJson }}
{{- $isCluster := eq $namespace "*" }}
{{- $kind := ternary "ClusterRole" "Role" $isCluster }}
{{- /* Releases of one name in two namespaces may both reach into a third. */}}
{{- $name := eq $namespace $.Release.Namespace | ternary $fullname (printf "%s.%s" $fullname $.Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name | quote }}
  {{- if not $isCluster }}
  namespace: {{ $namespace | quote }}
  {{- end }}
  labels:
    {{- include "certcanon.labels" $ | nindent 4 }}
rules:
  {{- range $resource, $verbs := $resources }}
  {{- range $verb, $names := $verbs }}
  - apiGroups: [{{ eq $resource "leases" | ternary "coordination.k8s.io" "" | quote }}]
    resources: [{{ $resource }}]
    verbs: [{{ $verb }}]
    {{- if not (hasKey $names "*") }}
    resourceNames: {{ keys $names | sortAlpha | toJson }}
    {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name | quote }}
  {{- if not $isCluster }}
  namespace: {{ $namespace | quote }}
  {{- end }}
  labels:
    {{- include "certcanon.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "certcanon.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
