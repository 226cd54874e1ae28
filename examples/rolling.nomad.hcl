# A service that one bad setting cannot take down. With "muster agent -dev" running:
#
#   muster job run examples/rolling.nomad.hcl
#   muster var put -force nomad/jobs/rolling workers=8      # the copies restart one by one
#   muster var put -force nomad/jobs/rolling workers=many   # one breaks, and the others keep 8
#   muster job status rolling
#   muster var put -force nomad/jobs/rolling workers=4      # the broken one goes first
job "rolling" {
  update {
    max_parallel     = 1
    min_healthy_time = "1s"
    healthy_deadline = "10s"
  }

  group "app" {
    count = 3

    restart {
      mode = "delay" # a copy that crashes stays where it is, to wait for the fix
    }

    task "serve" {
      driver = "raw_exec"

      template {
        destination = "local/settings.env"
        env         = true
        change_mode = "rolling_restart"
        splay       = "1s"
        data        = <<-EOT
          WORKERS={{if nomadVarExists "nomad/jobs/rolling"}}{{with nomadVar "nomad/jobs/rolling"}}{{.workers}}{{end}}{{else}}2{{end}}
        EOT
      }

      config {
        command = "/bin/sh"
        args    = ["-c", "[ \"$WORKERS\" -gt 0 ] && echo \"Serving with $WORKERS workers\" && exec sleep 86400"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
