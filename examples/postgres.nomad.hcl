# Postgres, whose data follows it from host to host. It needs Docker.
#   drover volume create examples/postgres.volume.hcl
#   drover var put nomad/jobs/postgres password=correct-horse
#   drover job run examples/postgres.nomad.hcl
#   drover service info postgres
job "postgres" {
  group "db" {
    volume "data" {
      type            = "csi"
      source          = "postgres"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }

    network {
      port "db" {
        to = 5432
      }
    }

    service {
      name     = "postgres"
      provider = "nomad"
      port     = "db"

      check {
        type     = "script"
        task     = "postgres"
        command  = "pg_isready"
        args     = ["--host=127.0.0.1"]
        interval = "2s"
        timeout  = "5s"
      }
    }

    update {
      min_healthy_time = "2s"
    }

    task "postgres" {
      driver = "docker"
      # The image's postgres user. A new volume is given to it.
      user = "999:999"

      # Postgres's fast shutdown, which does not wait for clients to leave.
      kill_signal  = "SIGINT"
      kill_timeout = "30s"

      volume_mount {
        volume      = "data"
        destination = "/data"
      }

      template {
        destination = "secrets/password"
        data        = "{{ with nomadVar \"nomad/jobs/postgres\" }}{{ .password }}{{ end }}"
        change_mode = "noop"
      }

      # The database is made aside and then renamed, so a host that is lost meanwhile leaves no half of one.
      template {
        destination = "local/start.sh"
        data        = <<-EOT
          set -e
          if [ ! -d /data/db ]; then
            rm -rf /data/new
            initdb --pgdata=/data/new --encoding=UTF8 --auth=scram-sha-256 --pwfile=/secrets/password
            echo 'host all all all scram-sha-256' >>/data/new/pg_hba.conf
            sync /data/new/pg_hba.conf
            mv /data/new /data/db
            sync /data
          fi
          exec postgres -D /data/db -c listen_addresses='*'
        EOT
      }

      config {
        image      = "postgres:17"
        entrypoint = ["/bin/sh", "/local/start.sh"]
        ports      = ["db"]
      }

      resources {
        cpu    = 200
        memory = 512
      }
    }
  }
}
