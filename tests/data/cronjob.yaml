apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
  labels: &labels
    team: data
spec:
  schedule: 30 2 * * *
  timeZone: Europe/Paris
  suspend: no
  startingDeadlineSeconds: 600
  successfulJobsHistoryLimit: 2
  failedJobsHistoryLimit: 2
  jobTemplate:
    metadata:
      creationTimestamp: null
      labels:
        <<: *labels
        tier: job
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: backup
              image: busybox:1.37
              args:
                - |
                  echo "début"
                  echo done
              env:
                - { name: MODE, value: "0400" }
                - { name: VERBOSE, value: "on" }
                - { name: DAY, value: "2027-01-01" }
                - { name: RATIO, value: "1e3" }
                - { name: EMPTY, value: "" }
          volumes:
            - name: key
              secret:
                secretName: key
                defaultMode: 0400
