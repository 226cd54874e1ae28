# A job that waits for another, whichever is submitted first:
#
#   muster up examples/pipeline-report.nomad.hcl examples/pipeline-fetch.nomad.hcl
job "report" {
  type = "batch"

  depends_on "fetch" {
    condition = "complete"
  }

  group "report" {
    task "report" {
      driver = "raw_exec"

      config {
        command = "/bin/echo"
        args    = ["reported"]
      }
    }
  }
}
