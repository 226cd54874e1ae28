variable "web_image" {
  default = "python:3.13-alpine"
}

variable "greeting" {
  default = "Hello"
}

job "web" {
  # An old instance stops only when a new one is healthy.
  update {
    canary           = 2
    max_parallel     = 2
    auto_promote     = true
    auto_revert      = true
    min_healthy_time = "2s"
  }

  migrate {
    min_healthy_time = "2s"
  }

  group "web" {
    count = 2

    spread {
      attribute = "${node.unique.id}"
    }

    # The time between leaving the mesh and stopping, for requests to finish.
    shutdown_delay = "2s"

    network {
      mode = "bridge"
    }

    service {
      name = "web"
      port = "8000"

      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "db"
              local_bind_port  = 6379
            }
          }
        }
      }

      check {
        type     = "script"
        task     = "app"
        command  = "sh"
        args     = ["-c", "wget -qO- http://127.0.0.1:8000/health || exit 2"]
        interval = "2s"
        timeout  = "10s"
      }
    }

    task "app" {
      driver = "docker"
      user   = "nobody"

      config {
        image = var.web_image
        args  = ["python3", "/local/app.py"]
      }

      env {
        GREETING = var.greeting
        DB_PORT  = "${NOMAD_UPSTREAM_PORT_db}"
      }

      # An app of your own would be in its image.
      template {
        destination = "local/app.py"
        data        = file("app.py")
      }

      template {
        destination = "secrets/db.env"
        env         = true
        data        = <<-EOT
          {{with nomadVar "nomad/jobs/web"}}DB_PASSWORD={{.db_password.Value | toJSON}}{{end}}
        EOT
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
