{{/* The chart's own volumes: a list of {name, path, source, writable}. */}}
{{- define "certcanon.mounts" -}}
{{- $configMap := dict "configMap" (dict "name" (include "certcanon.fullname" .)) -}}
{{- $mounts := list (dict "name" "config" "path" "/etc/certcanon" "source" $configMap) -}}
{{- $drops := deepCopy .Values.drops -}}
{{- if not .Values.config -}}
  {{- $_ := set $drops "cluster-ca" (dict "configMap" (dict "name" "kube-root-ca.crt")) -}}
  {{- $scratch := dict "name" "scratch" "path" "/var/scratch" "source" (dict "emptyDir" dict) "writable" true -}}
  {{- $mounts = append $mounts $scratch -}}
{{- end -}}
{{- range $name, $source := $drops -}}
  {{- $mounts = append $mounts (dict "name" (print "drop-" $name) "path" (print "/var/drops/" $name) "source" $source) -}}
{{- end -}}
{{- range $index, $name := .Values.secretFiles -}}
  {{- $source := dict "secret" (dict "secretName" $name) -}}
  {{- $mounts = append $mounts (dict "name" (print "secret-" $index) "path" (print "/var/secrets/" $name) "source" $source) -}}
{{- end -}}
{{- toJson $mounts -}}
{{- end }}

{{/* The pod template of both modes. */}}
{{- define "certcanon.pod" -}}
{{- $config := include "certcanon.config" . | fromYaml -}}
{{- $mounts := include "certcanon.mounts" . | fromJsonArray -}}
{{- $isDaemon := eq .Values.mode "deployment" -}}
{{- $isSharded := gt (int .Values.shards) 1 -}}
{{- $labels := merge (include "certcanon.labels" . | fromYaml) .Values.podLabels -}}
{{- if .Values.workloadIdentity.aks.clientId }}{{ $_ := set $labels "azure.workload.identity/use" "true" }}{{ end -}}
{{- $automount := .Values.automountServiceAccountToken -}}
metadata:
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    {{- /* A new checksum restarts the daemon. It reloads every other key of its config by itself. */}}
    {{- $needsRestart := pick $config "server" "lock" "concurrency" }}
    {{- merge (dict "checksum/config" (toYaml $needsRestart | sha256sum)) .Values.podAnnotations | toYaml | nindent 4 }}
spec:
  serviceAccountName: {{ include "certcanon.serviceAccountName" . | quote }}
  automountServiceAccountToken: {{ kindIs "bool" $automount | ternary $automount (include "certcanon.needsToken" .) }}
  enableServiceLinks: false
  restartPolicy: {{ ternary "Always" "Never" $isDaemon }}
  terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
  securityContext:
    {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  containers:
    - name: certcanon
      image: {{ include "certcanon.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        - {{ ternary "run" "sync" $isDaemon }}
        - --config=/etc/certcanon/certcanon.yaml
        {{- if $isSharded }}
        {{- /* The Job controller gives each pod this variable. */}}
        - --shard=$(JOB_COMPLETION_INDEX)/{{ int .Values.shards }}
        {{- end }}
      {{- range $key, $value := pick .Values "env" "envFrom" "resources" "securityContext" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if $isDaemon }}
      ports:
        - { name: http, containerPort: {{ int $config.server.port }} }
      startupProbe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 60
      {{- /* Opening a keystore can keep the event loop busy for seconds, which is no reason for a restart. */}}
      livenessProbe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: 20
        timeoutSeconds: 10
      readinessProbe:
        httpGet: { path: /readyz, port: http }
        timeoutSeconds: 5
      {{- end }}
      volumeMounts:
        {{- range $mounts }}
        - { name: {{ .name }}, mountPath: {{ .path }}, readOnly: {{ not .writable }} }
        {{- end }}
        {{- with .Values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    {{- range $mounts }}
    - name: {{ .name }}
      {{- toYaml .source | nindent 6 }}
    {{- end }}
    {{- with .Values.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
