{{/* Fails at the first place where .value breaks .schema. No message quotes a value, which may be a password. */}}
{{- define "certcanon.checkShape" -}}
{{- $value := .value -}}
{{- $path := .path -}}
{{- $kinds := dict "map" "object" "slice" "array" "string" "string" "bool" "boolean" "float64" "number" -}}
{{- $words := dict "object" "a map of keys" "array" "a list" "string" "text" "boolean" "true or false" "number" "a number" -}}
{{- $type := get $kinds (kindOf $value) -}}
{{- $fitting := list -}}
{{- $wanted := list -}}
{{- range .schema.oneOf | default .schema.anyOf | default (list .schema) -}}
  {{- $its := .type | default $type | replace "integer" "number" -}}
  {{- if eq $its $type }}{{ $fitting = append $fitting . }}{{ end -}}
  {{- $keys := empty .required | ternary "" (printf ", with %s" (join " and " .required)) -}}
  {{- $wanted = append $wanted (print (get $words $its) $keys) -}}
{{- end -}}
{{- if not $fitting -}}
  {{- if .schema.oneOf }}{{ $wanted = list "a map of keys, with type" }}{{ end -}}
  {{- $hint := and (has "text" $wanted) (has $type (list "number" "boolean")) | ternary " Put it in quotes." "" -}}
  {{- if has "a list" $wanted | and (eq $type "object") }}{{ $hint = " Put it in [ ]." }}{{ end -}}
  {{- if regexMatch `\.(passwords?|token)(\[\d+\])?$` $path }}{{ $hint = " Give a reference, such as env:VARIABLE." }}{{ end -}}
  {{- fail (printf "%s must be %s.%s" $path (join ", or " $wanted) $hint) -}}
{{- end -}}

{{- $schema := first $fitting -}}
{{- /* Stores and webhooks are told apart by their `type`. */ -}}
{{- if .schema.oneOf -}}
  {{- $byType := dict -}}
  {{- range $fitting }}{{ $_ := set $byType .properties.type.const . }}{{ end -}}
  {{- $schema = get $byType (toString $value.type) -}}
  {{- if not $schema }}{{ fail (printf "%s.type must be one of: %s." $path (keys $byType | sortAlpha | join ", ")) }}{{ end -}}
{{- end -}}
{{- with $schema.enum | default (list $schema.const | compact) -}}
  {{- if not (has $value .) }}{{ fail (printf "%s must be one of: %s." $path (join ", " .)) }}{{ end -}}
{{- end -}}
{{- if and (or $schema.minLength $schema.minItems) (empty $value) }}{{ fail (printf "%s must not be empty." $path) }}{{ end -}}

{{- if eq $type "object" -}}
  {{- range $key, $item := $value -}}
    {{- $its := get ($schema.properties | default dict) $key | default $schema.additionalProperties -}}
    {{- if not $its -}}
      {{- fail (printf "%s.%s is not a key. Use one of: %s." $path $key (keys $schema.properties | sortAlpha | join ", ")) -}}
    {{- end -}}
    {{- include "certcanon.checkShape" (dict "value" $item "schema" $its "path" (print $path "." $key)) -}}
  {{- end -}}
  {{- range $schema.required -}}
    {{- if not (hasKey $value .) }}{{ fail (printf "%s.%s is missing." $path .) }}{{ end -}}
  {{- end -}}
{{- else if eq $type "array" -}}
  {{- range $index, $item := $value -}}
    {{- include "certcanon.checkShape" (dict "value" $item "schema" $schema.items "path" (printf "%s[%d]" $path $index)) -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Fails if a reference of the config names no store, since RBAC would silently leave it out. */}}
{{- define "certcanon.checkReferences" -}}
{{- $places := dict -}}
{{- range $name, $store := .stores -}}
  {{- $_ := set $places (printf "stores.%s.token" $name) $store.token -}}
  {{- range $key, $text := $store.headers }}{{ $_ := set $places (printf "stores.%s.headers.%s" $name $key) $text }}{{ end -}}
{{- end -}}
{{- range $name, $hook := .webhooks }}{{ $_ := set $places (printf "webhooks.%s.secret" $name) $hook.secret }}{{ end -}}
{{- range $path, $text := include "certcanon.notifyReferences" . | fromJson -}}
  {{- if regexMatch `^[^.]+\.(token|secret)$` $path }}{{ $_ := set $places $path $text }}{{ end -}}
{{- end -}}
{{- $_ := set $places "outbox" .outbox -}}
{{- range $at, $sync := .syncs -}}
  {{- range $key, $texts := pick $sync "from" "trust" "passwords" -}}
    {{- $_ := set $places (printf "syncs[%d].%s" $at $key) $texts -}}
  {{- end -}}
  {{- range $index, $destination := $sync.to -}}
    {{- range $key, $text := pick $destination "secret" "password" -}}
      {{- $_ := set $places (printf "syncs[%d].to[%d].%s" $at $index $key) $text -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $path, $texts := $places -}}
  {{- range kindIs "slice" $texts | ternary $texts (list $texts) | compact -}}
    {{- $parts := splitn ":" 2 . -}}
    {{- $store := trim $parts._0 -}}
    {{- if not (and $parts._1 (or (eq $store "env") (hasKey $.stores $store))) -}}
      {{- $stores := keys $.stores | sortAlpha | join ", " -}}
      {{- fail (printf "config.%s must be STORE:NAME (stores: %s), or for a password or token env:VARIABLE." $path $stores) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Only the form: the API server and `certcanon validate` check the ranges. */}}
{{- define "certcanon.checkSchedule" -}}
{{- $field := "([0-9*?,/#lw+-]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|sun|mon|tue|wed|thu|fri|sat)+" -}}
{{- $macro := "@(yearly|annually|monthly|weekly|daily|midnight|hourly|every .+)" -}}
{{- if not (regexMatch (printf "(?i)^(%s|%s(\\s+%s){4,6})$" $macro $field $field) (trim .)) -}}
  {{- fail (printf "schedule %q is not in cron syntax, such as \"*/5 * * * *\"." .) -}}
{{- end -}}
{{- end }}

{{- define "certcanon.image" -}}
{{- with .Values.image -}}
  {{- if not (regexMatch "^([\\w\\[][\\w.:\\[\\]-]*/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*$" .repository) -}}
    {{- $fix := hasPrefix "/" .repository | ternary "Is $REGISTRY set?" "A tag goes in image.tag, and a digest in image.digest." -}}
    {{- fail (printf "image.repository %q must be a lower-case name such as registry.example.com/certcanon. %s" .repository $fix) -}}
  {{- end -}}
  {{- .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}
