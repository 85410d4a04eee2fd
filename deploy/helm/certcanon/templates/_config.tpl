{{/* The config that the pod runs: the user's, with what only the chart knows filled in. */}}
{{- define "certcanon.config" -}}
{{- $given := .Values.config | default (.Files.Get "self-check.yaml") -}}
{{- $text := kindIs "string" $given | ternary $given (toYaml $given) -}}
{{- /* Helm reads YAML 1.1, where no, on, 010 and 1_0 mean something else. A prefix keeps them text while it parses. */ -}}
{{- $mark := "CertcanonKeepsText" -}}
{{- $ambiguous := `(^|[\s\[{,:])((?i:y|n|yes|no|on|off)\b|[-+]?(0[0-9bBOX]|[0-9][0-9.]*_))` -}}
{{- $config := regexReplaceAll $ambiguous $text (print "${1}" $mark "${2}") | fromYaml | toJson | replace $mark "" | fromJson -}}
{{- with $config.Error -}}
  {{- fail (printf "config is not a YAML map; give a file with --set-file config=FILE. %s" .) -}}
{{- end -}}
{{- if regexMatch `(?ms)^\w.*^---\s` $text }}{{ fail "config contains more than one document. Remove the --- between them." }}{{ end -}}
{{- /* config.schema.json is a copy of the generated config/certcanon.schema.json; a test keeps them equal. */ -}}
{{- include "certcanon.checkShape" (dict "value" $config "schema" (.Files.Get "config.schema.json" | fromJson) "path" "config") -}}
{{- include "certcanon.checkReferences" $config -}}

{{- if hasKey $config.stores "certcanon-outbox" }}{{ fail "The store name certcanon-outbox is the chart's own. Choose another." }}{{ end -}}
{{- /* The pod's root is read-only, and it may have no right to create a secret beside its destinations. */ -}}
{{- if and $config.notify (not (hasKey $config "outbox")) -}}
  {{- $_ := set $config.stores "certcanon-outbox" (dict "type" "kubernetes" "create" false) -}}
  {{- $_ := set $config "outbox" (printf "certcanon-outbox:%s-outbox" (include "certcanon.fullname" .)) -}}
{{- end -}}

{{- range $name, $store := $config.stores -}}
  {{- if and (eq $store.type "file") (not (isAbs (toString $store.root))) -}}
    {{- fail (printf "config.stores.%s.root must be the absolute path of a mount, such as /var/drops." $name) -}}
  {{- end -}}
  {{- if eq $store.type "kubernetes" -}}
    {{- $_ := set $store "namespace" ($store.namespace | default (empty $store.namespaceSelector | ternary $.Release.Namespace "*")) -}}
    {{- /* A * within a list would else become a ClusterRole. */ -}}
    {{- range kindIs "slice" $store.namespace | ternary $store.namespace (without (list $store.namespace) "*") -}}
      {{- if not (regexMatch "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$" .) -}}
        {{- fail (printf "config.stores.%s.namespace must be \"*\" alone, or a namespace or a list of them." $name) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- $_ := set $config "schedule" (coalesce .Values.schedule $config.schedule "*/5 * * * *") -}}
{{- include "certcanon.checkSchedule" $config.schedule -}}

{{- if eq .Values.mode "deployment" -}}
  {{- $server := $config.server | default dict -}}
  {{- /* Probes and the Service cannot reach a loopback address. */ -}}
  {{- $isLoopback := regexMatch "^(127\\.|localhost$|::1$)" ($server.host | default "localhost") -}}
  {{- $host := ternary "0.0.0.0" $server.host $isLoopback -}}
  {{- $_ := set $config "server" (merge (dict "host" $host "port" ($server.port | default 8080 | int)) $server) -}}
{{- end -}}

{{- if and (not $config.lock) (gt (int .Values.replicaCount) 1) -}}
  {{- $_ := set $config "lock" (dict "prefix" (include "certcanon.fullname" .)) -}}
{{- end -}}
{{- with $config.lock -}}
  {{- $lock := kindIs "map" . | ternary . (dict "type" .) -}}
  {{- $defaults := dict "type" "kubernetes" "prefix" "certcanon" "namespace" $.Release.Namespace -}}
  {{- $_ := set $config "lock" (merge $lock $defaults) -}}
{{- end -}}

{{- toYaml $config -}}
{{- end }}
