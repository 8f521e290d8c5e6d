apiVersion: v2
name: singletonjob
description: Runs each cron tick once, as a Job - never twice, never overlapping, never silently stopped
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.31.0-0"
