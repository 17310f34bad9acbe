groups:
  - name: gpusql
    rules:
      - alert: GPUDriverDown
        expr: gpusql_driver_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The NVIDIA driver on {{ $labels.instance }} is missing, failing or hung"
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
