groups:
  - name: gpusql
    rules:
      - alert: GPUDriverDown
        expr: gpusql_driver_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The NVIDIA driver on {{ $labels.instance }} is missing, failing or hung"
      # It knows an exporter by its job's name, or else by the metrics that it gave in the last week.
      - alert: GPUExporterDown
        expr: up{job="gpusql"} == 0 or up == 0 and on (job, instance) last_over_time(gpusql_driver_up[7d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "gpusql-exporter on {{ $labels.instance }} does not answer"
      # A GPU that the driver no longer lists has no series at all. The alert ends a day after it was last seen.
      - alert: GPUVanished
        expr: >-
          (group by (instance, gpu_uuid) (last_over_time(gpusql_gpu_up{gpu_uuid!=""}[1d])) unless on (instance, gpu_uuid) gpusql_gpu_up)
          and on (instance) gpusql_driver_up == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.gpu_uuid }} has vanished from {{ $labels.instance }}"
      - alert: GPUUnhealthy
        expr: gpusql_gpu_health_problems{severity="error"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu_index }} on {{ $labels.instance }}: {{ $labels.rule }}"
      - alert: GPUHeldButIdle
        expr: max_over_time(gpusql_gpu_utilization_ratio[1h]) == 0 and gpusql_gpu_processes > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "GPU {{ $labels.gpu_index }} on {{ $labels.instance }} is held but does no work"
      - alert: GPUQueryFailing
        expr: gpusql_query_success == 0 and on (instance) gpusql_driver_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The query for {{ $labels.metric }} fails on {{ $labels.instance }}"
