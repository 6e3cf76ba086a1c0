# Prints where the service "prices" of the default namespace is, each time that changes.
job "till" {
  namespace = "shop"

  group "till" {
    update {
      min_healthy_time = "1s"
    }

    task "till" {
      driver = "raw_exec"

      template {
        destination   = "local/prices"
        change_mode   = "signal"
        change_signal = "SIGHUP"
        splay         = "0s"
        data          = <<-EOT
          prices: {{ range nomadService "prices?ns=default" }}{{ .Address }}:{{ .Port }} {{ else }}none{{ end }}
        EOT
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "trap 'cat local/prices' HUP; cat local/prices; while :; do sleep 1; done"]
      }

      resources {
        cpu    = 50
        memory = 64
      }
    }
  }
}
