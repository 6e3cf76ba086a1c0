# Steps in order. "load" starts once "extract" and "clean" have succeeded, and "clean" fails until a file exists.
#   drover job run --wait --var ready=/tmp/etl-ready examples/etl.nomad.hcl
#   drover job status etl
#   touch /tmp/etl-ready
#   drover job retry --wait etl
variable "ready" {
  type    = string
  default = "/dev/null"
}

locals {
  steps = {
    extract = { after = "", script = "echo extracted" }
    clean   = { after = "", script = "ls \"$READY\" >/dev/null && echo cleaned" }
    load    = { after = "extract, clean", script = "echo loaded" }
  }
}

job "etl" {
  type = "batch"

  dynamic "group" {
    for_each = local.steps
    labels   = [group.key]

    content {
      meta {
        drover_after = group.value.after
      }

      # So that a failure is final at once.
      restart {
        attempts = 0
      }
      reschedule {
        attempts = 0
      }

      task "step" {
        driver = "raw_exec"

        config {
          command = "/bin/sh"
          args    = ["-c", group.value.script]
        }

        env {
          READY = var.ready
        }

        resources {
          cpu    = 20
          memory = 32
        }
      }
    }
  }
}
