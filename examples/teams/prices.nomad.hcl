# A service of the default namespace, which the namespace "shop" may look up.
variable "offer_to" {
  type    = string
  default = "shop"
}

job "prices" {
  group "api" {
    network {
      port "http" {}
    }

    update {
      min_healthy_time = "1s"
    }

    service {
      name     = "prices"
      provider = "nomad"
      port     = "http"

      meta {
        drover_offer_to = var.offer_to
      }
    }

    task "server" {
      driver = "raw_exec"

      config {
        command = "node"
        args = ["-e", <<-JS
          require('node:http')
            .createServer((request, response) => response.end('42\n'))
            .listen(process.env.NOMAD_PORT_http, process.env.NOMAD_IP_http);
        JS
        ]
      }

      resources {
        cpu    = 50
        memory = 96
      }
    }
  }
}
