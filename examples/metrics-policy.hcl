# What Prometheus needs to see every series.
namespace "*" {
  capabilities = ["read-job"]
}

node {
  policy = "read"
}
