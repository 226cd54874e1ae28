# As it is, this makes a cluster of one machine that no other can reach. The first
# start leaves its management token in /var/lib/muster/tokens. For a larger
# cluster, make the changes below before that start.
data_dir = "/var/lib/muster"

# On each server, its address on the network that the cluster shares.
bind_addr = "127.0.0.1"

# The cluster issues its own certificates, which turns ACLs on as well.
tls {
  auto = true

  # On every machine but the first, what "muster join-token create" prints.
  # join_token = ""
}

# Remove this block on a machine that only runs tasks.
server {
  enabled = true
}

# Remove this block on a server that is to run none.
client {
  enabled = true
}
