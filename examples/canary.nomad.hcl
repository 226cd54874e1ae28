# A service that tries each release on one extra copy first. With "muster agent -dev" running:
#
#   muster job run examples/canary.nomad.hcl
#   muster job plan -var release=2 examples/canary.nomad.hcl
#   muster job run -detach -var release=2 examples/canary.nomad.hcl
#   muster job status canary     # until the canary is healthy
#   muster job promote canary
variable "release" {
  type    = string
  default = "1"
}

job "canary" {
  update {
    canary           = 1
    max_parallel     = 1    # after promotion, replace one copy at a time
    min_healthy_time = "2s" # how long a copy must stay up to count
    auto_revert      = true # if one does not, go back to the last good release
  }

  group "app" {
    count = 3

    task "serve" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Serving release $RELEASE\"; exec sleep 86400"]
      }

      env {
        RELEASE = var.release
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
