# Reads the certificate from a secret that contains no key, and the key, if wanted, as an ephemeral value.
# No key is in the state or in a saved plan.
terraform {
  required_version = ">= 1.10"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.74" }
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

variable "key_vault_id" {
  description = "The resource id of the vault that has both."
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

module "public" {
  source       = "../azure-reader"
  key_vault_id = var.key_vault_id
  secret       = var.public_secret
  format       = "fullchain"
}

# The provider cannot tell a secret's version without saving its value, so this read is not pinned to one.
# After a rotation between plan and apply, the check in the module below stops the apply.
ephemeral "azurerm_key_vault_secret" "this" {
  count        = var.secret == null ? 0 : 1
  key_vault_id = var.key_vault_id
  name         = var.secret
}

module "key" {
  source   = "../internal/key"
  public   = { value = module.public.value, certificate = module.public.certificate }
  name     = var.secret
  value    = one(ephemeral.azurerm_key_vault_secret.this[*].value)
  format   = var.format
  encoding = var.encoding
  fields   = var.fields
}
