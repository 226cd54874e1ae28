# An agent that keeps an audit log and takes its own backups:
#
#   muster agent -dev -config examples/governed.hcl
audit {
  enabled = true

  sink "file" {
    delivery_guarantee = "enforced"
    rotate_bytes       = "100MB"
    rotate_max_files   = 30
  }

  filter "probes" {
    endpoints  = ["/v1/metrics", "/v1/agent/health", "/v1/status/*"]
    stages     = ["*"]
    operations = ["GET"]
  }
}

snapshot {
  interval = "1h"
  retain   = 48
  path     = "/var/backups/muster"

  # `age-keygen -o key.txt` prints a recipient. Keep key.txt away from the servers.
  # encrypt_to = ["age1..."]
}
