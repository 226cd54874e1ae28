# The first half of a pipeline; pipeline-report.nomad.hcl is the second.
job "fetch" {
  type = "batch"

  group "fetch" {
    task "fetch" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "sleep 1; echo fetched"]
      }
    }
  }
}
