# Work that needs all of its members at once. Each sends a number to rank 0, which prints their sum.
#   drover job run --wait examples/gang.nomad.hcl
# With more members than there is room for, none starts:
#   drover job run --detach --var members=1000 --var memory=4096 examples/gang.nomad.hcl
#   drover why reduce
variable "members" {
  type    = number
  default = 3
}

variable "memory" {
  type    = number
  default = 96
}

job "reduce" {
  type = "batch"

  group "workers" {
    count = var.members

    meta {
      drover_gang = "true"
    }

    # A member that restarted alone would find its peers gone on without it. So it fails, and the whole gang runs again.
    restart {
      attempts = 0
    }

    network {
      port "peer" {}
    }

    task "work" {
      driver = "raw_exec"

      config {
        command = "node"
        args    = ["local/work.js"]
      }

      template {
        destination = "local/work.js"
        data        = <<-JS
          const { connect, createServer } = require('node:net');
          const { env } = process;
          const [rank, size] = [Number(env.DROVER_GANG_RANK), Number(env.DROVER_GANG_SIZE)];
          const shares = [];
          const server = createServer((peer) =>
            peer.on('data', (share) => {
              if (shares.push(Number(share)) < size) return;
              console.log('sum of', size, 'shares:', String(shares.reduce((a, b) => a + b)));
              server.close();
            }),
          );
          if (rank === 0) server.listen(env.NOMAD_PORT_peer, env.NOMAD_IP_peer);

          // Members start within moments of each other, in no order.
          const send = () =>
            connect(env.DROVER_GANG_LEADER_PORT_peer, env.DROVER_GANG_LEADER_IP)
              .on('error', () => setTimeout(send, 100))
              .end(String(rank + 1));
          send();
        JS
      }

      resources {
        cpu    = 20
        memory = var.memory
      }
    }
  }
}
