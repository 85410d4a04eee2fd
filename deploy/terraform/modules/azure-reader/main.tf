# Reads a secret at plan time. The whole secret, key included, is then in the state and in every saved plan.
# ../azure-certificate and ../azure-keyless-reader keep it out.
terraform {
  required_version = ">= 1.7"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.0" }
  }
}

variable "secret" {
  description = "The name of the secret."
  type        = string
}

variable "key_vault_id" {
  description = "The resource id of the vault that has it."
  type        = string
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
data "azurerm_key_vault_secret" "this" {
  key_vault_id = var.key_vault_id
  name         = var.secret
}

# Creates nothing. A count must be known at plan time, so a deferred read stops the plan here, with
# the line below in the error, instead of replacing every certificate that uses this module.
resource "terraform_data" "read_at_plan_time" {
  count = data.azurerm_key_vault_secret.this.id == "" ? 1 : 0 # Read deferred: remove depends_on from the module call, and name the secret by a known value.
}

locals {
  value = data.azurerm_key_vault_secret.this.value
}

module "parts" {
  source   = "../internal/parts"
  name     = var.secret
  value    = local.value
  format   = var.format
  encoding = var.encoding
  fields   = var.fields
}
