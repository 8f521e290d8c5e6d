{{- /* Templates, not the chart's crds/ folder, so that they upgrade. Deleting a CRD would delete every job. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- range splitList "\n---\n" ($.Files.Get $path) }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- end }}
