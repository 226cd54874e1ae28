# A system job: one copy on every node, including those that join later.
#
#   muster up examples/loadavg.nomad.hcl
variable "settle" {
  type    = string
  default = "2s"
}

job "loadavg" {
  type = "system"

  update {
    max_parallel     = 2          # nodes to update at once
    min_healthy_time = var.settle # how long a copy must stay up to count
  }

  group "monitor" {
    task "report" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "trap exit INT TERM; while :; do echo \"$NODE has load $(cat /proc/loadavg)\"; sleep 5 & wait; done"]
      }

      env {
        NODE = "${node.unique.name}"
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
