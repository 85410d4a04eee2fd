{{/* The references of `notify`, as {PATH: REFERENCE}. Its URLs and headers may be plain text. */}}
{{- define "certcanon.notifyReferences" -}}
{{- $found := dict -}}
{{- range $index, $entry := .notify -}}
  {{- $path := printf "notify[%d]" $index -}}
  {{- range $key, $text := pick $entry "url" "token" "secret" }}{{ $_ := set $found (print $path "." $key) $text }}{{ end -}}
  {{- range $key, $text := $entry.headers }}{{ $_ := set $found (print $path ".headers." $key) $text }}{{ end -}}
{{- end -}}
{{- toJson $found -}}
{{- end }}

{{/*
The companion objects in which a Kubernetes store keeps the accepted versions of the config's secrets in place, as a
list of references. Where several destinations share a secret, each has one more, named as markPartOf in src/ does.
*/}}
{{- define "certcanon.companions" -}}
{{- $parts := dict -}}
{{- range $sync := .syncs -}}
  {{- range $destination := .to -}}
    {{- $target := splitn "#" 2 .secret -}}
    {{- $fields := $target._1 | empty | ternary (keys (.fields | default dict)) (list $target._1) -}}
    {{- $isInPlace := false -}}
    {{- range kindIs "slice" $sync.from | ternary $sync.from (list $sync.from) -}}
      {{- $source := splitn "#" 2 . -}}
      {{- if and (eq $source._0 $target._0) (or (not $source._1) (not $fields) (has $source._1 $fields)) }}{{ $isInPlace = true }}{{ end -}}
    {{- end -}}
    {{- $store := get $.stores (splitList ":" .secret | first | trim) -}}
    {{- if and $isInPlace $store (eq $store.type "kubernetes") -}}
      {{- /* Without `fields`, the one key is named after the format. Format json has keys of its own. */ -}}
      {{- $format := .format | default ($sync.kind | default "certificate" | replace "certificate" "json") -}}
      {{- $lines := $fields | default (list ($format | replace "json" "")) | sortAlpha -}}
      {{- $part := printf "certcanon part 1\n%s\n" (join "\n" $lines) | sha256sum | trunc 8 -}}
      {{- $_ := set $parts $target._0 (append (get $parts $target._0 | default list) $part) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $companions := list -}}
{{- range $secret, $its := $parts -}}
  {{- $companions = append $companions (print $secret ".certcanon-accepted") -}}
  {{- if gt (len $its) 1 -}}
    {{- range $its }}{{ $companions = append $companions (print $secret ".certcanon-accepted-" .) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toJson $companions -}}
{{- end }}

{{/*
Each use that the config makes of a store: a list of {store, name, verb}. The verbs are those of Kubernetes, where
`list` is a pattern's. `follow` marks what a sync reads or writes, which a store may list and watch. `destination` and
`outbox` mark what is written under a Lease. `companion` is a `create` that the store's `create: false` does not forbid.
*/}}
{{- define "certcanon.uses" -}}
{{- $outbox := list .outbox -}}
{{- $companions := include "certcanon.companions" . | fromJsonArray -}}
{{- $tokens := include "certcanon.notifyReferences" . | fromJson | values -}}
{{- range .stores }}{{ $tokens = concat $tokens (list .token) (values (.headers | default dict)) }}{{ end -}}
{{- range .webhooks }}{{ $tokens = append $tokens .secret }}{{ end -}}
{{- $references := dict "list" list "follow" list "update" (concat $outbox $companions) "create" $outbox "companion" $companions "outbox" $outbox "destination" list -}}

{{- range .syncs -}}
  {{- $from := kindIs "slice" .from | ternary .from (list .from) -}}
  {{- $reads := $from -}}
  {{- range list .trust .passwords -}}
    {{- $reads = concat $reads (kindIs "slice" . | ternary . (list .)) -}}
  {{- end -}}
  {{- $pattern := regexReplaceAll "#.*" (first $from | default "") "" -}}
  {{- if contains "{" $pattern -}}
    {{- $_ := set $references "list" (append $references.list $pattern) -}}
  {{- end -}}
  {{- range .to -}}
    {{- $reads = concat $reads (list .secret .password) -}}
    {{- /* A pattern's destinations are listed to find those that have lost their source. */ -}}
    {{- if contains "{" (regexReplaceAll "#.*" .secret "") -}}
      {{- $_ := set $references "list" (append $references.list .secret) -}}
    {{- end -}}
    {{- $_ := set $references "update" (append $references.update .secret) -}}
    {{- $_ := set $references "destination" (append $references.destination .secret) -}}
    {{- /* A secret that is kept in place has to be there already. */ -}}
    {{- if not (has .secret $from) -}}
      {{- $_ := set $references "create" (append $references.create .secret) -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set $references "follow" (concat $references.follow $reads) -}}
{{- end -}}
{{- $_ := set $references "get" (concat $references.follow $tokens $outbox $companions) -}}

{{- $uses := list -}}
{{- range $verb, $texts := $references -}}
  {{- range compact $texts | uniq -}}
    {{- $parts := regexReplaceAll "#.*" . "" | splitn ":" 2 -}}
    {{- if and $parts._1 (hasKey $.stores (trim $parts._0)) -}}
      {{- $uses = append $uses (dict "store" (trim $parts._0) "name" (trim $parts._1) "verb" $verb) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $uses -}}
{{- end }}

{{/* What one use (.verb, .name) of a Kubernetes .store needs, in the form of certcanon.grants. */}}
{{- define "certcanon.storeGrants" -}}
{{- $store := .store -}}
{{- $isList := kindIs "slice" $store.namespace -}}
{{- $isCluster := eq (toString $store.namespace) "*" -}}
{{- $listing := .isDaemon | ternary (list "list" "watch") (list "list") -}}
{{- $grants := dict -}}

{{- $name := .name -}}
{{- $namespaces := list $store.namespace -}}
{{- if or $isList $isCluster -}}
  {{- $parts := splitn "/" 2 .name -}}
  {{- $name = $parts._1 | default "*" -}}
  {{- $fixed := regexReplaceAll "[{*].*" $parts._0 "" -}}
  {{- $isOne := eq $fixed $parts._0 -}}
  {{- if $isCluster -}}
    {{- /* One listing and one watch serve the whole store. */ -}}
    {{- $namespaces = list (and $isOne (has .verb (list "get" "update" "create" "companion")) | ternary $fixed "*") -}}
  {{- else -}}
    {{- $namespaces = list -}}
    {{- range $store.namespace -}}
      {{- if $isOne | ternary (eq $fixed .) (hasPrefix $fixed .) }}{{ $namespaces = append $namespaces . }}{{ end -}}
    {{- end -}}
  {{- end -}}

  {{- $isFanOut := and (eq .verb "update") (eq $parts._0 "*") -}}
  {{- if or (and $isFanOut $isCluster) (and $store.namespaceSelector (or $isFanOut (eq .verb "list"))) -}}
    {{- range $listing }}{{ $_ := merge $grants (dict "*" (dict "namespaces" (dict . (dict "*" true)))) }}{{ end -}}
  {{- end -}}
{{- end -}}

{{- $verbs := list .verb -}}
{{- if eq .verb "follow" }}{{ $verbs = or $isList $isCluster $store.watch | empty | ternary list $listing }}{{ end -}}
{{- if and (eq .verb "create") (eq (toString $store.create) "false") }}{{ $verbs = list }}{{ end -}}
{{- if eq .verb "companion" }}{{ $verbs = list "create" }}{{ end -}}
{{- /* RBAC can limit neither `create`, a listing nor a pattern to names. */ -}}
{{- if or (contains "{" $name) (not (has .verb (list "get" "update"))) }}{{ $name = "*" }}{{ end -}}
{{- $resource := printf "%ss" ($store.kind | default "secret") -}}
{{- range $namespace := $namespaces -}}
  {{- range $verbs }}{{ $_ := merge $grants (dict $namespace (dict $resource (dict . (dict $name true)))) }}{{ end -}}
{{- end -}}
{{- toJson $grants -}}
{{- end }}

{{/* What the release needs of the API server: NAMESPACE -> RESOURCE -> VERB -> NAME -> true. A * is any. */}}
{{- define "certcanon.grants" -}}
{{- $config := include "certcanon.config" . | fromYaml -}}
{{- $grants := dict -}}
{{- range $use := include "certcanon.uses" $config | fromJsonArray -}}
  {{- $store := get $config.stores $use.store -}}
  {{- if and (eq $store.type "kubernetes") (not (has $use.verb (list "destination" "outbox"))) -}}
    {{- $need := dict "store" $store "name" $use.name "verb" $use.verb "isDaemon" (eq $.Values.mode "deployment") -}}
    {{- $_ := merge $grants (include "certcanon.storeGrants" $need | fromJson) -}}
  {{- end -}}
  {{- /* The outbox has a Lease of its own, in the stores that have no compare-and-swap. */ -}}
  {{- $isLockedOutbox := and (eq $use.verb "outbox") (has $store.type (list "gcp" "azure")) -}}
  {{- if and $config.lock (or $isLockedOutbox (eq $use.verb "destination")) -}}
    {{- /* As src/stores/locks/lease.ts names it. */ -}}
    {{- $text := printf "%s-%s%s" $config.lock.prefix $use.store (ternary "-outbox" "" $isLockedOutbox) | lower -}}
    {{- $name := regexReplaceAll "[^a-z0-9]+" $text "-" | trunc 253 | trimAll "-" -}}
    {{- $verbs := dict "get" (dict $name true) "update" (dict $name true) "create" (dict "*" true) -}}
    {{- $_ := merge $grants (dict $config.lock.namespace (dict "leases" $verbs)) -}}
  {{- end -}}
{{- end -}}
{{- toJson $grants -}}
{{- end }}

{{/* "true" if anything in the config presents the pod's API token. */}}
{{- define "certcanon.needsToken" -}}
{{- $needed := include "certcanon.grants" . | fromJson | empty | not -}}
{{- range (include "certcanon.config" . | fromYaml).stores -}}
  {{- if and (eq .type "vault") .role (not .token) (not .jwtFile) }}{{ $needed = true }}{{ end -}}
{{- end -}}
{{- $needed -}}
{{- end }}
