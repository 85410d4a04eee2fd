# Reads the certificate from a secret that contains no key, and the key, if wanted, as an ephemeral value.
# No key is in the state or in a saved plan.
terraform {
  required_version = ">= 1.10"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

variable "public_secret" {
  description = "The name of a secret of format fullchain."
  type        = string
}

variable "secret" {
  description = "The name of the secret that contains the same certificate and its key. Leave it out to read the public half alone."
  type        = string
  default     = null
}

variable "accepted" {
  description = "For a secret that certcanon keeps in place: read the version that it last accepted. public_secret is read so if it has one."
  type        = bool
  default     = false
}

variable "format" {
  description = "The format that certcanon writes to secret."
  type        = string
  default     = "json"
}

variable "encoding" {
  description = "base64, if that destination has this encoding."
  type        = string
  default     = null
}

variable "fields" {
  description = "In place of format: that destination's fields, as in certcanon's config."
  type        = any
  default     = null
}

# The public secret is usually a copy that only certcanon writes, and such a secret has no accepted version.
data "aws_secretsmanager_secret_versions" "public" {
  count     = var.accepted ? 1 : 0
  secret_id = var.public_secret
}

locals {
  public_labels = flatten(data.aws_secretsmanager_secret_versions.public[*].versions[*].version_stages)
  label         = var.accepted ? "CERTCANON_ACCEPTED" : "AWSCURRENT"
}

module "public" {
  source   = "../aws-reader"
  secret   = var.public_secret
  format   = "fullchain"
  accepted = contains(local.public_labels, "CERTCANON_ACCEPTED")
}

# The plan records which version has the label, so that a rotation before the apply still sends the planned pair.
data "aws_secretsmanager_secret_versions" "this" {
  count     = var.secret == null ? 0 : 1
  secret_id = var.secret
}

ephemeral "aws_secretsmanager_secret_version" "this" {
  count     = var.secret == null ? 0 : 1
  secret_id = var.secret
  # The index fails if no version has the label. A null would make the provider read the current version instead.
  version_id = [
    for version in data.aws_secretsmanager_secret_versions.this[0].versions :
    version.version_id if try(contains(version.version_stages, local.label), false)
  ][0] # No such version: run certcanon sync first.
}

module "key" {
  source   = "../internal/key"
  public   = { value = module.public.value, certificate = module.public.certificate }
  name     = var.secret
  value    = one(ephemeral.aws_secretsmanager_secret_version.this[*].secret_string)
  format   = var.format
  encoding = var.encoding
  fields   = var.fields
}
