{{/* Seconds that the schedule's longest gap is known to reach; 0 if that is not plain to see. */}}
{{- define "certcanon.gap" -}}
{{- $macros := dict "@hourly" 3600 "@daily" 86400 "@midnight" 86400 "@weekly" 604800 "@monthly" 2678400 "@yearly" 31536000 "@annually" 31536000 -}}
{{- $gap := get $macros . | default 0 -}}
{{- $fields := regexSplit "\\s+" (trim .) -1 -}}
{{- if eq (len $fields) 5 -}}
  {{- /* Each field's unit and whole cycle. */ -}}
  {{- range $index, $span := list (list 60 3600) (list 3600 86400) (list 86400 2678400) (list 2419200 31536000) (list 86400 604800) -}}
    {{- $field := index $fields $index -}}
    {{- if regexMatch "^\\w+$" $field -}}
      {{- $gap = max $gap (last $span) -}}
    {{- else if regexMatch "^\\*/([2-9]|\\d\\d)$" $field -}}
      {{- $gap = max $gap (min (last $span) (mul (first $span) (trimPrefix "*/" $field | atoi))) -}}
    {{- else if not (has $field (list "*" "?" "*/1" "0-59" "0-23" "1-31" "1-12" "0-6" "1-7")) -}}
      {{- $gap = max $gap (add1 (first $span)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $gap -}}
{{- end }}

{{/* A list of set-ups that are probably mistakes, but can be meant. */}}
{{- define "certcanon.warnings" -}}
{{- $config := include "certcanon.config" . | fromYaml -}}
{{- $warnings := list -}}

{{- $mounted := list -}}
{{- range include "certcanon.mounts" . | fromJsonArray }}{{ $mounted = append $mounted .path }}{{ end -}}
{{- range .Values.extraVolumeMounts }}{{ $mounted = append $mounted (toString .mountPath | clean) }}{{ end -}}
{{- range $use := include "certcanon.uses" $config | fromJsonArray -}}
  {{- $store := get $config.stores $use.store -}}
  {{- if eq $store.type "file" -}}
    {{- $path := print $store.root "/" $use.name | clean -}}
    {{- $fixed := print $path "/" | splitList "{" | first -}}
    {{- $isMounted := false -}}
    {{- range $mounted -}}
      {{- if or (hasPrefix (print . "/") $fixed) (hasPrefix $fixed (print . "/")) }}{{ $isMounted = true }}{{ end -}}
    {{- end -}}
    {{- if not $isMounted -}}
      {{- $warnings = append $warnings (printf "No volume contains %s, of store %s. Add it to drops, secretFiles or extraVolumeMounts." $path $use.store) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- if and .Values.rbac.create (include "certcanon.grants" . | fromJson | dig "*" "secrets" nil) -}}
  {{- $warnings = append $warnings "A ClusterRole lets this release read every Secret of the cluster; no selector narrows that. For less, give the store a list of namespaces." -}}
{{- end -}}

{{- if and .Values.ingress.enabled (ne .Values.mode "deployment") -}}
  {{- $warnings = append $warnings "No Ingress is made: ingress needs mode: deployment." -}}
{{- else if .Values.ingress.enabled -}}
  {{- if not .Values.ingress.host -}}
    {{- $warnings = append $warnings "The Ingress takes /hooks on every host of its controller. Set ingress.host." -}}
  {{- end -}}
  {{- if not .Values.ingress.tls -}}
    {{- $warnings = append $warnings "Webhook tokens travel in clear unless TLS ends before the Ingress. Set ingress.tls." -}}
  {{- end -}}
  {{- if not $config.webhooks -}}
    {{- $warnings = append $warnings "The Ingress leads to no webhook. Set config.webhooks." -}}
  {{- end -}}
{{- end -}}

{{- $stale := int .Values.prometheusRule.staleAfterSeconds -}}
{{- if and .Values.prometheusRule.enabled (gt (include "certcanon.gap" $config.schedule | int) $stale) -}}
  {{- $warnings = append $warnings (printf "Schedule %q leaves gaps over %d s, so CertcanonNoRecentSuccess can fire between passes. Raise prometheusRule.staleAfterSeconds." $config.schedule $stale) -}}
{{- end -}}
{{- uniq $warnings | toJson -}}
{{- end }}
