# Reads the certificate from a secret that holds no key, and the key, if wanted, as an ephemeral value.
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
  description = "The name of the secret that holds the same certificate and its key. Leave it out to read the public half alone."
  type        = string
  default     = null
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

module "public" {
  source = "../aws-reader"
  secret = var.public_secret
  format = "fullchain"
}

# The plan records which version is current, so that a rotation before the apply still sends the planned pair.
data "aws_secretsmanager_secret_versions" "this" {
  count     = var.secret == null ? 0 : 1
  secret_id = var.secret
}

ephemeral "aws_secretsmanager_secret_version" "this" {
  count     = var.secret == null ? 0 : 1
  secret_id = var.secret
  version_id = one([
    for version in data.aws_secretsmanager_secret_versions.this[0].versions :
    version.version_id if try(contains(version.version_stages, "AWSCURRENT"), false)
  ])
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
