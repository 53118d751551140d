{{/*
Finds the labels by which the cluster's Prometheus selects monitors and rules.

Helm's `lookup` ends the install if it is forbidden, and a template cannot ask whether it would be.
So `auto` looks only for a user who creates the ClusterRole, and has not set the stack's label.
Helm's message names the template, so that one's name gives the way out.
Takes (list $ ownValues), with the values of a monitor or of the rules.
*/}}
{{- define "throttlewatch.mayLookUp" -}}
{{- $root := first . -}}
{{- $wanted := ternary (toString $root.Values.prometheus.lookup) "auto" (hasKey $root.Values.prometheus "lookup") -}}
{{- $labels := include "throttlewatch.labels" (list $root (last .).additionalLabels) | fromYaml -}}
{{- $auto := and $root.Values.api.enabled $root.Values.rbac.create (not (hasKey $labels "release")) -}}
{{- $served := $root.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/Prometheus" -}}
{{- if and $served (or (eq $wanted "true") (and (eq $wanted "auto") $auto)) }}true{{ end -}}
{{- end -}}

{{/* Takes (list $ namespace). Gives `servers`, and the namespace's `labels`. */}}
{{- define "if this is forbidden, add --set prometheus.lookup=false" -}}
{{- $name := last . -}}
{{- $servers := list -}}
{{- range (lookup "monitoring.coreos.com/v1" "Prometheus" "" "").items -}}
  {{- $servers = append $servers (dict "name" .metadata.name "namespace" .metadata.namespace "spec" .spec) -}}
{{- end -}}
{{- $labels := ((lookup "v1" "Namespace" "" $name).metadata).labels | default (dict "kubernetes.io/metadata.name" $name) -}}
{{- toJson (dict "servers" $servers "labels" $labels) -}}
{{- end -}}

{{/* Takes (list selector labels), and gives "true" or nothing. */}}
{{- define "throttlewatch.matches" -}}
{{- $labels := last . -}}
{{- $matches := true -}}
{{- range $key, $value := (first .).matchLabels -}}
  {{- if or (not (hasKey $labels $key)) (ne (get $labels $key) $value) }}{{ $matches = false }}{{ end -}}
{{- end -}}
{{- range (first .).matchExpressions -}}
  {{- $listed := and (hasKey $labels .key) (has (get $labels .key) (.values | default list)) -}}
  {{- $holds := dict "In" $listed "NotIn" (not $listed) "Exists" (hasKey $labels .key) "DoesNotExist" (not (hasKey $labels .key)) -}}
  {{- if not (get $holds .operator) }}{{ $matches = false }}{{ end -}}
{{- end -}}
{{- if $matches }}true{{ end -}}
{{- end -}}

{{/*
Takes (list $ kind ownValues), with the kind as a Prometheus's spec spells it: podMonitor, serviceMonitor or rule.
Gives JSON: `servers` that were seen, the one that is `chosen`, the `labels` to add for it, and for the
notes whether it `renames` the namespace, and the level of `podSecurity`.
*/}}
{{- define "throttlewatch.selection" -}}
{{- $root := first . -}}
{{- $kind := index . 1 -}}
{{- $own := last . -}}
{{- $namespace := $own.namespace | default (include "throttlewatch.namespace" $root) -}}
{{- $present := include "throttlewatch.labels" (list $root $own.additionalLabels) | fromYaml -}}
{{- $found := dict -}}
{{- if include "throttlewatch.mayLookUp" (list $root $own) -}}
  {{- $found = include "if this is forbidden, add --set prometheus.lookup=false" (list $root $namespace) | fromJson -}}
{{- end -}}
{{- $result := dict "servers" list "labels" dict -}}
{{- if eq $namespace (include "throttlewatch.namespace" $root) -}}
  {{- $_ := set $result "podSecurity" (get ($found.labels | default dict) "pod-security.kubernetes.io/enforce") -}}
{{- end -}}
{{- $best := -1 -}}
{{- range $server := $found.servers -}}
  {{- $title := printf "%s/%s" $server.namespace $server.name -}}
  {{- $_ := set $result "servers" (append $result.servers $title) -}}
  {{- $spec := $server.spec | default dict -}}
  {{- /* A selector that is absent selects nothing, and one for namespaces only the server's own. */ -}}
  {{- $selector := get $spec (print $kind "Selector") -}}
  {{- $where := get $spec (print $kind "NamespaceSelector") -}}
  {{- $looksHere := eq $server.namespace $namespace -}}
  {{- if kindIs "map" $where }}{{ $looksHere = include "throttlewatch.matches" (list $where $found.labels) }}{{ end -}}
  {{- if and $looksHere (kindIs "map" $selector) -}}
    {{- $wanted := deepCopy ($selector.matchLabels | default dict) -}}
    {{- range $selector.matchExpressions -}}
      {{- if and (has .operator (list "In" "Exists")) (not (hasKey $wanted .key)) -}}
        {{- $_ := set $wanted .key (first (.values | default (list "true"))) -}}
      {{- end -}}
    {{- end -}}
    {{- range $key, $_ := $present }}{{ $_ := unset $wanted $key }}{{ end -}}
    {{- /* One that sends alerts comes first, and then one that needs no label. */ -}}
    {{- $rank := add (ternary 2 0 (not (empty $spec.alerting))) (ternary 1 0 (empty $wanted)) -}}
    {{- if and (gt $rank $best) (include "throttlewatch.matches" (list $selector (merge dict $present $wanted))) -}}
      {{- $best = $rank -}}
      {{- $_ := set (set $result "chosen" $title) "labels" $wanted -}}
      {{- $_ := set $result "renames" (eq ($spec.enforcedNamespaceLabel | default "") "namespace") -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $result -}}
{{- end -}}

{{/* The metadata of a monitor or of the rules. Takes what throttlewatch.selection takes. */}}
{{- define "throttlewatch.selectedMetadata" -}}
{{- $own := last . -}}
{{- $labels := merge (include "throttlewatch.selection" . | fromJson).labels ($own.additionalLabels | default dict) -}}
{{- include "throttlewatch.metadata" (list (first .) (dict "namespace" $own.namespace "additionalLabels" $labels)) -}}
{{- end -}}
