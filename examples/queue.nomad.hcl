# At most two launches run at once. The rest are held, and start by priority and then by age.
#   for n in 1 2 3 4 5; do drover job dispatch --meta seconds=60 render; done
#   drover job dispatch --priority 90 --meta seconds=1 render
#   drover job queue render
#   drover job queue --cancel-all render
job "render" {
  type = "batch"

  meta {
    drover_max_running = 2
  }

  parameterized {
    meta_required = ["seconds"]
  }

  group "render" {
    task "frame" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "sleep \"$NOMAD_META_seconds\" && echo \"rendered in $NOMAD_META_seconds s\""]
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
