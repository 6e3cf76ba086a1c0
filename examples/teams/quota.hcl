# What the shop's namespaces may use between them.
name        = "shop"
description = "The shop team"

limit {
  region = "global"

  region_limit {
    cpu    = 1000
    memory = 128
  }
}
