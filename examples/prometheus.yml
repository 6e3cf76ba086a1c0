# Scrapes a whole Drover cluster through its API. For a cluster on AWS, give the API's host and `scheme: https`.
scrape_configs:
  - job_name: nomad
    scrape_interval: 60s
    scrape_timeout: 30s
    metrics_path: /v1/metrics
    params:
      format: [prometheus]
    authorization:
      credentials_file: drover-token
    static_configs:
      - targets: ["127.0.0.1:4646"]
    metric_relabel_configs:
      # Nomad's dashboards tell nodes apart by `instance`, since each of its clients is scraped on its own.
      - source_labels: [host]
        regex: (.+)
        target_label: instance
