# Prints a greeting and ends:
#
#   muster up examples/hello.nomad.hcl
job "hello" {
  type = "batch"

  group "hello" {
    task "greet" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo \"Hello from $NOMAD_ALLOC_NAME!\""]
      }

      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
