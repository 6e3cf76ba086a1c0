# The disk of postgres.nomad.hcl. On AWS it is an encrypted gp3 volume, and in `drover dev` a directory.
id        = "postgres"
name      = "postgres"
type      = "csi"
plugin_id = "aws-ebs0"

capacity_min = "10GiB"

capability {
  access_mode     = "single-node-writer"
  attachment_mode = "file-system"
}

mount_options {
  fs_type     = "ext4"
  mount_flags = ["noatime"]
}
