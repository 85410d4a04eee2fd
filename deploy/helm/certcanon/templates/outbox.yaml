{{- if hasKey (include "certcanon.config" . | fromYaml).stores "certcanon-outbox" }}
{{- /* The chart makes it, so that the pod needs no right to create Secrets. It has no data here, so an upgrade keeps what is owed. */}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "certcanon.fullname" . }}-outbox
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "certcanon.labels" . | nindent 4 }}
type: Opaque
{{- end }}
