# A batch job that is launched by the clock. To see it run every minute:
#
#   muster up -var 'cron=* * * * *' examples/nightly.nomad.hcl
variable "cron" {
  type    = string
  default = "0 3 * * *"
}

job "nightly" {
  type = "batch"

  periodic {
    crons            = [var.cron]
    time_zone        = "Europe/Berlin"
    prohibit_overlap = true # skip a launch while the last still runs
  }

  group "report" {
    task "disk" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "df -h /"]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
