# Reads a secret at plan time. The whole secret, key included, is then in the state and in every saved plan.
# ../google-certificate and ../google-keyless-reader keep it out.
terraform {
  required_version = ">= 1.7"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 6.0" }
  }
}

variable "secret" {
  description = "The name of the secret."
  type        = string
}

variable "project" {
  description = "The project that has it, if not that of the provider."
  type        = string
  default     = null
}

variable "accepted" {
  description = "For a secret that certcanon keeps in place: read the version that it last accepted, so that no plan sees a job's unchecked write."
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

# No depends_on, precondition or postcondition here: each can put this read off until apply.
data "google_secret_manager_secret_version" "this" {
  project = var.project
  secret  = var.secret
  version = var.accepted ? "certcanon-accepted" : null
}

# Creates nothing. A count must be known at plan time, so a deferred read stops the plan here, with
# the line below in the error, instead of replacing every certificate that uses this module.
resource "terraform_data" "read_at_plan_time" {
  count = data.google_secret_manager_secret_version.this.id == "" ? 1 : 0 # Read deferred: remove depends_on from the module call, and name the secret by a known value.
}

locals {
  value = data.google_secret_manager_secret_version.this.secret_data
}

module "parts" {
  source   = "../internal/parts"
  name     = var.secret
  value    = local.value
  format   = var.format
  encoding = var.encoding
  fields   = var.fields
}
