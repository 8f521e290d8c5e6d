{{- /* A service account's requests land in workload-low, where a busy cluster would queue renewals. */}}
{{- if .Values.flowSchema.enabled }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ .Release.Namespace }}.{{ include "singletonjob.name" . }}
  labels:
    {{- include "singletonjob.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: { name: leader-election }
  matchingPrecedence: 250
  distinguisherMethod: { type: ByUser }
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: { name: {{ include "singletonjob.name" . }}, namespace: {{ .Release.Namespace | quote }} }
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ .Release.Namespace | quote }}]
{{- end }}
