# With "muster agent -dev" running:
#
#   muster quota apply examples/team.quota.hcl
#   muster namespace apply -quota=team shop
#   muster quota status team
name        = "team"
description = "What one team may use"

limit {
  region = "global"

  region_limit {
    cpu    = 2000 # MHz
    cores  = -1   # none, since they do not count as cpu
    memory = 600  # MiB

    storage {
      variables = 1 # MiB
    }
  }
}
