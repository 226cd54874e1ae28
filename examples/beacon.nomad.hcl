# A service whose copies each get a port of their own. A real one would listen
# there; this one needs only a shell, so it announces the address until Ctrl-C:
#
#   muster up -var copies=3 -var greeting=Ahoy examples/beacon.nomad.hcl
variable "copies" {
  type    = number
  default = 2
}

variable "greeting" {
  type    = string
  default = "Hello"
}

job "beacon" {
  group "beacon" {
    count = var.copies

    network {
      port "http" {}
    }

    task "announce" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args = ["-c", <<-SCRIPT
          trap 'echo Goodbye; exit' INT TERM
          while :; do
            echo "$GREETING from $NOMAD_ADDR_http"
            sleep 5 & wait
          done
          SCRIPT
        ]
      }

      env {
        GREETING = var.greeting
      }

      kill_signal = "SIGTERM"

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
