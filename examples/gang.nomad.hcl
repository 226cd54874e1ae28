# A coordinator and its workers, which start together or not at all:
#
#   muster up examples/gang.nomad.hcl
#   muster up -var workers=10000 examples/gang.nomad.hcl    # nothing starts
variable "workers" {
  type    = number
  default = 3
}

job "train" {
  type = "batch"
  gang = true

  dynamic "group" {
    for_each = { coordinator = 1, worker = var.workers }
    labels   = [group.key]

    content {
      count = group.value

      task "train" {
        driver = "raw_exec"

        config {
          command = "/bin/echo"
          args    = ["${NOMAD_ALLOC_NAME} is in"]
        }

        resources {
          cpu    = 50
          memory = 32
        }
      }
    }
  }
}
