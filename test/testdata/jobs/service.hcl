# The service of the stories about a job's life. Each start of a task adds a line to
# the file "starts" in dir. The main task waits for the file that gate names.
variable "dir" { type = string }
variable "release" { default = "a" }
variable "count" { default = 3 }
variable "canary" { default = 0 }
variable "auto_revert" { default = false }
variable "gate" { default = "." }
variable "then" { default = "exec sleep 600" }
variable "memory" { default = 16 }

job "web" {
  update {
    max_parallel      = 1
    canary            = var.canary
    auto_revert       = var.auto_revert
    health_check      = "task_states"
    min_healthy_time  = var.then == "exec sleep 600" ? "10ms" : "1m" # so that a crash is never too slow to count
    progress_deadline = "0"                                          # the first unhealthy allocation fails the deployment
  }

  group "g" {
    count = var.count

    restart {
      attempts = 0
    }

    migrate {
      health_check     = "task_states"
      min_healthy_time = "10ms"
    }

    task "gate" {
      driver = "raw_exec"
      lifecycle {
        hook = "prestart"
      }
      config {
        command = "/bin/sh"
        args    = ["-c", "cd ${var.dir}; echo gate >>starts; until [ -e ${var.gate} ]; do sleep 0.05; done"]
      }
      resources {
        cpu    = 10
        memory = 16
      }
    }

    task "main" {
      driver = "raw_exec"
      env {
        RELEASE = var.release
      }
      config {
        command = "/bin/sh"
        args    = ["-c", "echo main $RELEASE >>${var.dir}/starts; ${var.then}"]
      }
      resources {
        cpu    = 10
        memory = var.memory
      }
    }
  }
}
