variable "proxy_image" {
  default = "nginx:1.28-alpine"
}

# One on every node, so any node's port 8080 leads to the app.
job "proxy" {
  type = "system"

  update {
    min_healthy_time = "2s"
  }

  group "proxy" {
    network {
      mode = "bridge"

      port "http" {
        static = 8080
        to     = 80
      }
    }

    service {
      name = "proxy"
      port = "http"

      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "web"
              local_bind_port  = 8000
            }
          }
        }
      }

      check {
        type     = "http"
        path     = "/health"
        interval = "2s"
        timeout  = "10s"
      }
    }

    task "nginx" {
      driver = "docker"

      config {
        image = var.proxy_image
        args  = ["nginx", "-c", "/local/nginx.conf"]
      }

      template {
        destination = "local/nginx.conf"
        data        = <<-EOT
          daemon off;
          pid /tmp/nginx.pid;
          error_log stderr;
          events {}

          http {
            access_log /dev/stdout;

            server {
              listen {{env "NOMAD_PORT_http"}};

              location = /health {
                access_log off;
                return 200;
              }

              # The mesh picks a healthy instance for each connection.
              location / {
                proxy_pass http://{{env "NOMAD_UPSTREAM_ADDR_web"}};
                proxy_set_header Host $host;
                proxy_set_header X-Forwarded-For $remote_addr;
              }
            }
          }
        EOT
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
