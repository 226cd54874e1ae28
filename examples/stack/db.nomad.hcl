variable "db_image" {
  default = "redis:7.2-alpine"
}

job "db" {
  update {
    min_healthy_time = "2s"
  }

  group "db" {
    network {
      mode = "bridge"
    }

    # The group runs where the volume is, and never beside another writer.
    volume "data" {
      type        = "host"
      source      = "db"
      access_mode = "single-node-single-writer"
    }

    service {
      name = "db"
      port = "6379"

      connect {
        sidecar_service {}
      }

      # Only the group can reach its 127.0.0.1, so the check runs in the task.
      # To exit with 1 would be a mere warning.
      check {
        type     = "script"
        task     = "redis"
        command  = "sh"
        args     = ["-c", "redis-cli -e ping || exit 2"]
        interval = "2s"
        timeout  = "10s"
      }
    }

    task "redis" {
      driver = "docker"

      config {
        image = var.db_image
        args  = ["redis-server", "/secrets/redis.conf"]
      }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }

      # On 127.0.0.1, the only way in is through the mesh.
      template {
        destination = "secrets/redis.conf"
        data        = <<-EOT
          bind 127.0.0.1
          dir /data
          appendonly yes
          appendfsync always
          {{with nomadVar "nomad/jobs/db"}}requirepass {{.password.Value | toJSON}}{{end}}
        EOT
      }

      template {
        destination = "secrets/check.env"
        env         = true
        data        = <<-EOT
          {{with nomadVar "nomad/jobs/db"}}REDISCLI_AUTH={{.password.Value | toJSON}}{{end}}
        EOT
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
