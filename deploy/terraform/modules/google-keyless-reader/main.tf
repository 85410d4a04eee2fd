# Reads the certificate from a secret that contains no key, and the key, if wanted, as an ephemeral value.
# No key is in the state or in a saved plan.
terraform {
  required_version = ">= 1.10"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 7.33" }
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

variable "project" {
  description = "The project that has both, if not that of the provider."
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
data "google_secret_manager_secret" "public" {
  count     = var.accepted ? 1 : 0
  project   = var.project
  secret_id = var.public_secret
}

module "public" {
  source   = "../google-reader"
  project  = var.project
  secret   = var.public_secret
  format   = "fullchain"
  accepted = can(data.google_secret_manager_secret.public[0].version_aliases["certcanon-accepted"])
}

# The plan records the number of the version, so that a rotation before the apply still sends the planned pair.
data "google_secret_manager_secret_version" "this" {
  count             = var.secret == null ? 0 : 1
  project           = var.project
  secret            = var.secret
  version           = var.accepted ? "certcanon-accepted" : null
  fetch_secret_data = false
}

ephemeral "google_secret_manager_secret_version" "this" {
  count   = var.secret == null ? 0 : 1
  project = var.project
  secret  = var.secret
  version = data.google_secret_manager_secret_version.this[0].version
}

module "key" {
  source   = "../internal/key"
  public   = { value = module.public.value, certificate = module.public.certificate }
  name     = var.secret
  value    = one(ephemeral.google_secret_manager_secret_version.this[*].secret_data)
  format   = var.format
  encoding = var.encoding
  fields   = var.fields
}
