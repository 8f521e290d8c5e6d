{{- define "singletonjob.name" -}}
{{- ternary .Release.Name (printf "%s-singletonjob" .Release.Name) (contains "singletonjob" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "singletonjob.selector" -}}
app.kubernetes.io/name: singletonjob
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "singletonjob.labels" -}}
app.kubernetes.io/name: singletonjob
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object that is named after the release. Labels can follow it. */}}
{{- define "singletonjob.metadata" -}}
metadata:
  name: {{ include "singletonjob.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "singletonjob.labels" . | nindent 4 }}
{{- end }}

{{/* The Pod spec that the operator and the uninstall hook share. It ends in the container's arguments. */}}
{{- define "singletonjob.pod" -}}
{{- $ := .root -}}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  {{- with $.Values.runAsUser }}
  runAsUser: {{ int64 . }}
  {{- end }}
  seccompProfile: { type: RuntimeDefault }
containers:
  - name: {{ .command }}
    {{- with $.Values.image }}
    image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
    imagePullPolicy: {{ .pullPolicy }}
    {{- end }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: { drop: [ALL] }
    resources:
      {{- toYaml $.Values.resources | nindent 6 }}
    terminationMessagePolicy: FallbackToLogsOnError
    args:
      - {{ .command }}
      - --lease-namespace={{ $.Release.Namespace }}
      - --lease-name={{ include "singletonjob.name" $ }}
      {{- range $.Values.namespaces }}
      - --namespace={{ . }}
      {{- end }}
{{- end }}

{{/* A service account with `rules` wherever jobs are served, and `leaseRules` in the release's namespace. */}}
{{- define "singletonjob.account" -}}
{{- $ := .root }}
{{- $account := .name }}
{{- $annotations := .annotations | default dict }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "singletonjob.labels" $ | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
{{- $grants := list (dict "name" (printf "%s-lease" $account) "namespace" $.Release.Namespace "rules" .leaseRules) }}
{{- $rules := .rules }}
{{- range $.Values.namespaces | default (list "") }}
{{- $grants = append $grants (dict "name" (printf "%s:%s" $.Release.Namespace $account) "namespace" . "rules" $rules) }}
{{- end }}
{{- range $grants }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "singletonjob.labels" $ | fromYaml) "annotations" $annotations }}
{{- if .namespace }}{{ $_ := set $metadata "namespace" .namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }} }
subjects:
  - { kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- end }}
