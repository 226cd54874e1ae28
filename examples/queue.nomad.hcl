# Dispatches that run two at a time. With "muster agent -dev" running:
#
#   muster job run examples/queue.nomad.hcl
#   for i in 1 2 3 4; do muster job dispatch -detach render; done
#   muster job dispatch -priority=80 render    # goes to the front
#   muster job status render
job "render" {
  type = "batch"

  parameterized {
    max_running = 2
  }

  group "render" {
    task "render" {
      driver = "raw_exec"

      config {
        command = "/bin/sleep"
        args    = ["30"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
