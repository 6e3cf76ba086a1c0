# An encrypted 10 GiB EBS volume, in a zone that has a node. `drover volume create` makes it.
id        = "data"
type      = "csi"
plugin_id = "aws-ebs"

capacity_min = "10GiB"

capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}
