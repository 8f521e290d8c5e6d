{{- /* None of these can write a status: the ledger in it is what keeps a tick from running twice. */}}
{{- if .Values.userRoles.install }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: singletonjob-view
  labels:
    {{- include "singletonjob.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - { apiGroups: [singletonjob.dev], resources: [singletonjobs, runrequests], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: singletonjob-edit
  labels:
    {{- include "singletonjob.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [singletonjob.dev]
    resources: [singletonjobs, runrequests]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# To run and backfill jobs, and cancel such runs, without the right to change what the jobs do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: singletonjob-trigger
  labels:
    {{- include "singletonjob.labels" . | nindent 4 }}
rules:
  - { apiGroups: [singletonjob.dev], resources: [singletonjobs], verbs: [get, list, watch] }
  - { apiGroups: [singletonjob.dev], resources: [runrequests], verbs: [get, list, watch, create, patch] }
{{- end }}
