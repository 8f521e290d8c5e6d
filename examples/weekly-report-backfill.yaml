# The reports of March 2025 never ran. This runs its five Mondays, in order, each with its own date. The same as:
#
#   singletonjob backfill weekly-report --from 2025-03-01 --to 2025-03-31 -p RECIPIENT=audit
apiVersion: singletonjob.dev/v1
kind: RunRequest
metadata:
  name: weekly-report-march
spec:
  singletonJob: weekly-report
  backfill: { from: "2025-03-01", to: "2025-03-31" }
  parameters:
    RECIPIENT: audit
