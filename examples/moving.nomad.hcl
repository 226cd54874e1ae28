# A service that moves between nodes without ever running short. On a cluster of two nodes or more:
#
#   muster job run examples/moving.nomad.hcl
#   muster node drain -enable NODE    # each copy leaves once its replacement is healthy
#   muster node drain -disable NODE
#   muster job rebalance -dry-run moving
#   muster job rebalance moving       # and back, in the same way
job "moving" {
  update {
    min_healthy_time = "1s"
  }

  migrate {
    start_before_stop = true
    max_parallel      = 1    # one extra copy at a time
    min_healthy_time  = "1s" # how long it must stay up before the old one stops
  }

  group "app" {
    count = 3

    task "serve" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Serving on ${node.unique.name}\"; exec sleep 86400"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
