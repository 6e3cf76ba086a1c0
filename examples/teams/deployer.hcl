# A pipeline that deploys one job, and sees no other.
namespace "shop" {
  job "till" {
    policy = "write"
  }
}
