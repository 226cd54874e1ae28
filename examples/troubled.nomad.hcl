# Two groups that will not run, for `muster job why` to explain:
#
#   muster job run -detach examples/troubled.nomad.hcl
#   muster job why troubled
job "troubled" {
  group "greedy" {
    task "idle" {
      driver = "raw_exec"
      config {
        command = "sleep"
        args    = ["86400"]
      }
      resources {
        memory = 64000000
      }
    }
  }

  group "brittle" {
    task "serve" {
      driver = "raw_exec"
      config {
        command = "sh"
        args    = ["-c", "echo 'DATABASE_URL is not set' >&2; exit 3"]
      }
    }
  }
}
