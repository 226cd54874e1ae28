# Try this job on its own with "muster up FILE", or start "muster agent -dev"
# and submit it with "muster job run FILE".
job "example" {
  # A service is kept running. A "batch" job runs until its tasks succeed.
  type = "service"

  # The tasks of a group are placed together, on one node.
  group "clock" {
    # How many copies of the group to run.
    count = 1

    task "tick" {
      # raw_exec starts a plain process with no isolation, so only development
      # agents allow it by default.
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while :; do echo \"$GREETING, it is $(date)\"; sleep 5; done"]
      }

      env {
        GREETING = "Hello"
      }

      # What the scheduler sets aside for the task, in MHz and MiB.
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
